//! The JSON of the four data types is a promise to other programs.
#![cfg(test)]

use std::fmt::Debug;

use insta::assert_snapshot;
use serde::{Serialize, de::DeserializeOwned};
use thalweg_wire::*;

/// The JSON of `value`, once it is known to read back the same.
fn json<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) -> String {
    let text = serde_json::to_string(value).unwrap();
    assert_eq!(&serde_json::from_str::<T>(&text).unwrap(), value);
    text
}

#[test]
fn stream_event() {
    let mut event = StreamEvent::new(7, "orders", br#"{"z":1.50,"a":null}"#.to_vec(), 60);
    assert_snapshot!(json(&event), @r#"{"offset":7,"stream":"orders","payload":{"z":1.50,"a":null},"created_at":60}"#);
    event.key = Some("k".into());
    event.parent = Some(3);
    event.payload = b"null".to_vec();
    assert_snapshot!(json(&event), @r#"{"offset":7,"stream":"orders","key":"k","payload":null,"created_at":60,"parent":3}"#);
}

#[test]
fn a_reformatted_event_has_a_compact_payload() {
    let text = r#"{ "offset": 1, "stream": "s", "payload": [ 1, "a b" ], "created_at": 0 }"#;
    assert_eq!(serde_json::from_str::<StreamEvent>(text).unwrap().payload, br#"[1,"a b"]"#);
}

#[test]
fn every_failure_to_decode_a_payload_is_a_codec_error() {
    for payload in [&b"\"text\""[..], b"{", b"\xff", b"", b"300"] {
        let event = StreamEvent::new(1, "s", payload.to_vec(), 0);
        assert!(matches!(event.payload_as::<u8>(), Err(Error::Codec(_))));
    }
}

#[test]
fn source_window() {
    let mut window = SourceWindow {
        from: "2026-03-01T00:00:00Z".parse().unwrap(),
        to: "2026-03-02T00:00:00.000001Z".parse().unwrap(),
        source_rows_read: 24,
        dropped_times: vec![],
        content_digest: None,
    };
    assert_snapshot!(json(&window), @r#"{"from":"2026-03-01T00:00:00Z","to":"2026-03-02T00:00:00.000001Z","source_rows_read":24}"#);
    window.dropped_times.push(window.from);
    window.content_digest = Some("abc".into());
    assert_snapshot!(json(&window), @r#"{"from":"2026-03-01T00:00:00Z","to":"2026-03-02T00:00:00.000001Z","source_rows_read":24,"dropped_times":["2026-03-01T00:00:00Z"],"content_digest":"abc"}"#);
}

#[test]
fn tap_message() {
    let bare = TapMessage {
        id: "d:x1".into(),
        subject: "orders".into(),
        size: 12,
        outcome: Outcome::Refused,
        t: 1000,
        from: "c1".into(),
        from_station: None,
        to: "d".into(),
        to_stations: None,
        hops: vec![],
        reply_to: None,
        held: false,
        diverted: None,
    };
    assert_snapshot!(json(&bare), @r#"{"id":"d:x1","subject":"orders","size":12,"outcome":"refused","t":1000,"from":"c1","to":"d","hops":[],"held":false}"#);
    let full = TapMessage {
        id: "d:9".into(),
        outcome: Outcome::Nobody,
        from_station: Some("till".into()),
        to_stations: Some(vec![]),
        hops: vec![Hop { node: "log".into(), at_us: 80 }],
        reply_to: Some("d:4".into()),
        held: true,
        diverted: Some("review".into()),
        ..bare
    };
    assert_snapshot!(json(&full), @r#"{"id":"d:9","subject":"orders","size":12,"outcome":"nobody","t":1000,"from":"c1","from_station":"till","to":"d","to_stations":[],"hops":[{"node":"log","at_us":80}],"reply_to":"d:4","held":true,"diverted":"review"}"#);
    let others = [Outcome::Delivered, Outcome::Unaccepted, Outcome::Unresolved];
    assert_snapshot!(json(&others), @r#"["delivered","unaccepted","unresolved"]"#);
}

#[test]
fn subscription_catchup() {
    let unknown = SubscriptionCatchup::Unknown { id: "north".into() };
    assert_snapshot!(json(&unknown), @r#"{"state":"unknown","id":"north"}"#);
    let known = |effective_scopes, reason_code| SubscriptionCatchup::Known {
        id: "north".into(),
        table: "readings".into(),
        status: "active".into(),
        cursor: -1,
        has_resume_token: false,
        bootstrap_complete: false,
        known_pending_pages: true,
        effective_scopes,
        reason_code,
    };
    assert_snapshot!(json(&known(None, None)), @r#"{"state":"known","id":"north","table":"readings","status":"active","cursor":-1,"has_resume_token":false,"bootstrap_complete":false,"known_pending_pages":true}"#);
    let reset = known(Some(serde_json::json!(["north/*"])), Some("cursor_expired".into()));
    assert_snapshot!(json(&reset), @r#"{"state":"known","id":"north","table":"readings","status":"active","cursor":-1,"has_resume_token":false,"bootstrap_complete":false,"known_pending_pages":true,"effective_scopes":["north/*"],"reason_code":"cursor_expired"}"#);
}
