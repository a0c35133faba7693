use proptest::prelude::*;
use thalweg_tap::Outcome;

use thalweg_routes::{Action, Route, Routes, Rule, StoreRoutes};

use crate::*;

#[tokio::test]
async fn the_tap_says_who_sent_each_message_and_who_took_it() {
    let (bus, store) = bus().await;
    let mut tap = tap(&bus);
    let till = bus.connect().with_station("till").unwrap();
    let subscribe = async |station: Option<&str>, streams, inbox| {
        let connection =
            station.into_iter().try_fold(bus.connect(), Connection::with_station).unwrap();
        connection.subscribe(pattern(streams), inbox).await.unwrap()
    };
    let _subscribers = [
        subscribe(Some("packing"), "orders", Inbox::default()).await,
        subscribe(Some("audit"), "orders", one_slot()).await,
        subscribe(Some("packing"), "orders", Inbox::default()).await,
        subscribe(None, "nameless", Inbox::default()).await,
        subscribe(Some("tiny"), "large", Inbox::default().max_bytes(2)).await,
    ];
    till.publish("thalweg/rows/a", &1).await.unwrap_err();
    till.publish("orders", &1).await.unwrap();
    till.send(Message::new("orders", "[ 2 ]").with_parent(1)).await.unwrap();
    bus.connect().publish("nameless", &3).await.unwrap();
    till.publish("large", &444).await.unwrap();
    store.publish("elsewhere", &5).await.unwrap();

    let messages = tapped(&mut tap, 6).await;
    let line = |m: &TapMessage| {
        format!(
            "{} {} {} {:?} {} {:?} {:?} {:?}",
            m.id, m.subject, m.size, m.outcome, m.from, m.from_station, m.to_stations, m.reply_to
        )
    };
    assert_eq!(
        messages.iter().map(line).collect::<Vec<_>>(),
        [
            r#"d:x1 thalweg/rows/a 1 Refused c1 Some("till") Some([]) None"#,
            r#"d:1 orders 1 Delivered c1 Some("till") Some(["packing", "audit"]) None"#,
            r#"d:2 orders 3 Delivered c1 Some("till") Some(["packing"]) Some("d:1")"#,
            r#"d:3 nameless 1 Delivered c7 None Some([]) None"#,
            r#"d:4 large 3 Unaccepted c1 Some("till") Some([]) None"#,
            r#"d:5 elsewhere 1 Nobody thalweg.d None Some([]) None"#,
        ]
    );
    let hops = |m: &TapMessage| m.hops.iter().map(|hop| &*hop.node).collect::<Vec<_>>().join(" ");
    assert_eq!([hops(&messages[1]), hops(&messages[5])], ["stored offered", "offered"]);
    assert!(
        messages[1].hops.is_sorted_by_key(|hop| hop.at_us)
            && messages.iter().all(|m| m.to == "d" && m.t > 0)
    );
}

#[tokio::test]
async fn a_tap_that_opens_mid_publish_knows_the_sender_but_not_the_stations() {
    let (bus, _) = bus().await;
    let connection = bus.connect().with_station("till").unwrap();
    let _subscriber = connection.subscribe(Pattern::all(), Inbox::default()).await.unwrap();
    connection.publish("a", &0).await.unwrap();
    let message = tapped(&mut tap(&bus), 1).await.remove(0);
    assert_eq!(
        (&*message.from, message.outcome, message.to_stations, message.hops),
        ("c1", Outcome::Delivered, None, vec![])
    );
}

proptest! {
    #[test]
    fn no_byte_of_a_payload_reaches_a_tap(secret in "[Ж-Я]{1,8}", frame in r#"(""|\{"":1\}|\["\]|\{\}|"\\u"|\[\]|)"#) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let (bus, _) = bus().await;
            let mut tap = tap(&bus);
            // Valid or not, by where the secret lands in its frame.
            let json = format!("{}{secret}{}", &frame[..frame.len() / 2], &frame[frame.len() / 2..]);
            _ = bus.connect().send(Message::new("a", &json).with_key(&secret)).await;
            let unserialisable = std::collections::BTreeMap::from([([&secret], &secret)]);
            bus.connect().publish("a", &unserialisable).await.unwrap_err();
            let shown = serde_json::to_string(&tapped(&mut tap, 2).await).unwrap();
            assert!(shown.is_ascii() && !shown.contains('\\'), "{shown}");
        });
    }
}

#[tokio::test]
async fn each_event_of_a_batch_has_its_sender_across_pages_and_a_repeat_is_not_seen() {
    let (bus, store) = bus().await;
    let mut tap = bus.hook().tap(Filter::default(), 4096).unwrap();
    let (till, mut batch) =
        (bus.connect().with_station("till").unwrap(), thalweg_log::Batch::new());
    (0..1500).for_each(|n| _ = batch.push(thalweg_log::Event::new("a", &n).unwrap()).unwrap());
    batch.idempotency_key("once").unwrap();
    store.publish("before", &0).await.unwrap();
    till.append(batch.clone()).await.unwrap();
    assert!(till.append(batch).await.unwrap().repeated);
    store.publish("after", &0).await.unwrap();

    let messages = tapped(&mut tap, 1502).await;
    assert_eq!(messages.len(), 1502);
    assert!(messages.iter().all(|one| one.from_station.is_some() == (one.subject == "a")));
}

#[tokio::test]
async fn an_event_from_before_a_subscriber_is_not_delivered_to_it() {
    let (bus, store) = bus().await;
    let mut tap = tap(&bus);
    // The bus has no turn on this thread until the subscriber is there.
    store.publish("a", &1).await.unwrap();
    let _subscriber = bus.connect().subscribe(pattern("a"), Inbox::default()).await.unwrap();
    store.publish("a", &2).await.unwrap();
    let outcomes: Vec<_> = tapped(&mut tap, 2).await.iter().map(|one| one.outcome).collect();
    assert_eq!(outcomes, [Outcome::Nobody, Outcome::Delivered]);
}

#[tokio::test]
async fn a_nan_is_refused_and_not_published_as_null() {
    let (bus, store) = bus().await;
    let refusal = bus.connect().publish("a", &[f32::NAN]).await.unwrap_err();
    assert!(refusal.to_string().contains("NaN"), "{refusal}");
    assert_eq!(store.head().await, Ok(0));
}

#[tokio::test]
async fn the_tap_shows_what_the_rules_of_a_route_make_of_each_event() {
    let (bus, store) = bus().await;
    let mut tap = tap(&bus);
    let mut route = Route::new("r", pattern("a*"), "jobs");
    for (stream, action) in [("a1", Action::Hold), ("*2", Action::Divert("express".into()))] {
        let mut rule = Rule::new(stream, action);
        rule.subject = pattern(stream);
        route.rules.push(rule);
    }
    let routes = StoreRoutes::new(store.clone(), thalweg_feed::MemoryQueue::new());
    routes.add(route, Start::BEGINNING).await.unwrap();
    for stream in ["a1", "a2", "a3", "b2"] {
        store.publish(stream, &0).await.unwrap();
    }
    let verdicts: Vec<_> =
        tapped(&mut tap, 4).await.into_iter().map(|one| (one.held, one.diverted)).collect();
    let diverted = (false, Some("express".into()));
    assert_eq!(verdicts, [(true, None), diverted, (false, None), (false, None)]);
}
