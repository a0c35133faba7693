//! Everything that can happen, in any order.

use proptest::{collection::vec, option, prelude::*, sample::select};
use thalweg::{
    log::LogExt,
    replica::{Error, Update},
    sync::Subscription,
};

use super::*;

const SCOPES: [&str; 4] = ["a/x", "a/y", "b/x", "c"];
const KEYS: [&str; 3] = ["1970-01-01T", "1970-01-03T", "1970-01-05T"];
const PATTERNS: [&str; 7] = ["*", "*", "a/*", "a/x", "b*", "c", "*/x"];

type Name = &'static str;

#[derive(Clone, Debug)]
enum Happening {
    Write(Vec<(Name, Option<Name>, Option<Name>)>),
    OtherEvent,
    Trim,
    Allow(Vec<Name>),
    BackUp,
    Restore,
    Subscribe(Name, Vec<Name>, Option<u32>),
    /// The replica's clock is set, either way.
    Day(u64),
    Forget(Name),
    Pull {
        pages: usize,
        fault: Option<Fault>,
    },
    Restart {
        page_bytes: usize,
    },
}

fn happenings() -> impl Strategy<Value = Vec<Happening>> {
    let (id, scope, pattern) =
        (select(&["one", "two", "three"][..]), select(&SCOPES[..]), select(&PATTERNS[..]));
    let row = (select(&KEYS[..]), option::of(scope.clone()), option::weighted(0.8, scope));
    let fault = select(&[Fault::LostReply, Fault::RepeatedReply, Fault::AuthorizerDown][..]);
    let happening = prop_oneof![
        24 => vec(row, 1..4).prop_map(Happening::Write),
        4 => Just(Happening::OtherEvent),
        1 => Just(Happening::Trim),
        2 => vec(pattern.clone(), 0..4).prop_map(Happening::Allow),
        1 => Just(Happening::BackUp),
        2 => Just(Happening::Restore),
        5 => (id.clone(), vec(pattern, 1..3), option::of(0..4_u32))
            .prop_map(|(id, scopes, days)| Happening::Subscribe(id, scopes, days)),
        2 => (0..7_u64).prop_map(Happening::Day),
        1 => id.prop_map(Happening::Forget),
        36 => (1..6_usize, option::weighted(0.1, fault)).prop_map(|(pages, fault)| Happening::Pull { pages, fault }),
        3 => select(&[1, 1, 200, 1 << 20][..]).prop_map(|page_bytes| Happening::Restart { page_bytes }),
    ];
    vec(happening, 20..120)
}

/// Each complete subscription is the server's state at its cursor, and no row is held without cause.
fn assert_consistent(world: &World) {
    let snapshot = world.replica.snapshot().unwrap();
    let (rows, subscriptions) = (rows_in(&snapshot), snapshot.subscriptions().unwrap());
    for subscription in &subscriptions {
        if let SubscriptionCatchup::Known { bootstrap_complete: true, cursor, .. } =
            subscription.catchup()
        {
            // Until it pulls, a replica cannot know of a restore.
            let states =
                world.histories.iter().filter_map(|history| history.range(..=cursor).next_back());
            let mut whole = states
                .map(|(_, state)| state)
                .filter(|state| !state.contains_key(&Default::default()));
            assert!(
                whole.any(|state| held_by(subscription, state) == held_by(subscription, &rows)),
                "{subscription:?} has {rows:?}"
            );
        }
    }
    assert_eq!(rows, subscriptions.iter().flat_map(|one| held_by(one, &rows)).collect());
}

fn held_by(subscription: &Subscription, rows: &Rows) -> Rows {
    let mut held = within(rows, subscription.effective_scopes());
    held.retain(|(_, key), _| **key >= *subscription.first_key());
    held
}

async fn simulate(happenings: Vec<Happening>) {
    let mut world = World::new();
    world.subscribe("one", &["*"]);
    let mut puller = world.puller();
    for happening in happenings {
        match happening {
            Happening::Write(rows) => world.write(&rows).await,
            Happening::OtherEvent => _ = world.store().publish("other", &0).await.unwrap(),
            Happening::Trim => world.trim().await,
            Happening::Allow(scopes) => world.allow(&scopes),
            Happening::BackUp => world.back_up(),
            Happening::Restore => world.restore(),
            Happening::Subscribe(id, scopes, days) => {
                world.replica.subscribe_recent(id, TABLE, patterns(&scopes), days).unwrap()
            }
            Happening::Day(day) => world.day.store(day, Relaxed),
            Happening::Forget(id) => _ = world.replica.forget(id).unwrap(),
            Happening::Restart { page_bytes } => {
                world.replica = open_replica(&world.site, &world.day);
                puller = world.puller().max_bytes(page_bytes);
            }
            Happening::Pull { pages, fault } => {
                world.link.faults.lock().extend(fault);
                for _ in 0..pages {
                    match puller.step().await {
                        Ok(update) => {
                            assert!(update.mismatched.is_empty(), "{update:?}");
                            let allowed = world.link.allowed.lock().clone();
                            assert!(
                                world
                                    .replica_rows()
                                    .keys()
                                    .all(|(scope, _)| matches(&allowed, scope))
                            );
                        }
                        Err(Error::Stopped { id, .. }) => {
                            assert!(world.state(&id).starts_with("revoked"));
                        }
                        Err(error) => {
                            assert!(fault.is_some() && matches!(error, Error::Pull(_)), "{error}")
                        }
                    }
                    assert_consistent(&world);
                }
                world.link.faults.lock().clear();
            }
        }
        assert_consistent(&world);
    }

    let mut pages = 0;
    let count_page = |update: &Update| {
        assert!(update.mismatched.is_empty(), "{update:?}");
        pages += 1;
        assert!(pages < 2000, "it does not converge");
    };
    let synced = puller.sync(count_page).await;
    let subscriptions = world.replica.snapshot().unwrap().subscriptions().unwrap();
    let any_revoked = subscriptions.iter().any(|one| world.state(one.id()).starts_with("revoked"));
    match synced {
        Ok(()) => assert!(!any_revoked),
        Err(error) => assert!(any_revoked && matches!(error, Error::Stopped { .. }), "{error}"),
    }
    let active = subscriptions.iter().filter(|one| !world.state(one.id()).starts_with("revoked"));
    let mut wanted = Rows::new();
    for subscription in active {
        assert!(world.state(subscription.id()).contains("complete"));
        let first_day = subscription
            .recent_days()
            .map_or(0, |days| world.day.load(Relaxed) as i64 + 1 - i64::from(days));
        let rows = within(world.server_rows(), subscription.scopes()).into_iter();
        wanted.extend(rows.filter(|((_, key), _)| key[8..10].parse::<i64>().unwrap() >= first_day));
    }
    assert_eq!(world.replica_rows(), within(&wanted, &world.link.allowed.lock()));
    world.replica.check().unwrap();
}

proptest! {
    #![proptest_config(simulation_config())]

    #[test]
    fn a_complete_replica_is_a_state_that_the_server_had_and_converges(happenings in happenings()) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(simulate(happenings));
    }
}
