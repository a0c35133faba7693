//! Everything that can happen, in any order.

use proptest::{collection::vec, option, prelude::*, sample::select};
use thalweg::{log::LogExt, replica::Error};

use super::*;

const SCOPES: [&str; 4] = ["a/x", "a/y", "b/x", "c"];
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
    Subscribe(Name, Vec<Name>),
    Forget(Name),
    Pull { pages: usize, fault: Option<Fault> },
    Restart { page_bytes: usize },
}

fn happenings() -> impl Strategy<Value = Vec<Happening>> {
    let (id, scope, pattern) =
        (select(&["one", "two", "three"][..]), select(&SCOPES[..]), select(&PATTERNS[..]));
    let row =
        (select(&["k", "l", "m"][..]), option::of(scope.clone()), option::weighted(0.8, scope));
    let fault = select(&[Fault::LostReply, Fault::RepeatedReply, Fault::AuthorizerDown][..]);
    let happening = prop_oneof![
        24 => vec(row, 1..4).prop_map(Happening::Write),
        4 => Just(Happening::OtherEvent),
        1 => Just(Happening::Trim),
        2 => vec(pattern.clone(), 0..4).prop_map(Happening::Allow),
        1 => Just(Happening::BackUp),
        2 => Just(Happening::Restore),
        5 => (id.clone(), vec(pattern, 1..3)).prop_map(|(id, scopes)| Happening::Subscribe(id, scopes)),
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
            let scopes = subscription.effective_scopes();
            // Until it pulls, a replica cannot know of a restore.
            let states =
                world.histories.iter().filter_map(|history| history.range(..=cursor).next_back());
            let mut whole = states
                .map(|(_, state)| state)
                .filter(|state| !state.contains_key(&Default::default()));
            assert!(
                whole.any(|state| within(state, scopes) == within(&rows, scopes)),
                "{subscription:?} has {rows:?}"
            );
        }
    }
    assert!(
        rows.keys().all(|(scope, _)| subscriptions.iter().any(|one| one.holds(scope))),
        "{rows:?}"
    );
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
            Happening::Subscribe(id, scopes) => world.subscribe(id, &scopes),
            Happening::Forget(id) => _ = world.replica.forget(id).unwrap(),
            Happening::Restart { page_bytes } => {
                world.replica = Replica::open(world.site.path("replica.db")).unwrap();
                puller = world.puller().max_bytes(page_bytes);
            }
            Happening::Pull { pages, fault } => {
                world.link.faults.lock().extend(fault);
                for _ in 0..pages {
                    match puller.step().await {
                        Ok(_) => {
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
    let count_page = |_: &_| {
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
    let wanted: Vec<_> = active
        .inspect(|one| assert!(world.state(one.id()).contains("complete")))
        .flat_map(|one| one.scopes().to_vec())
        .collect();
    assert_eq!(
        world.replica_rows(),
        within(&within(world.server_rows(), &wanted), &world.link.allowed.lock())
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(48, |cases| cases.parse().unwrap()),
        max_shrink_time: 20_000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_complete_replica_is_a_state_that_the_server_had_and_converges(happenings in happenings()) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(simulate(happenings));
    }
}
