//! Any text as a pattern, a grant, a time, a URL, a formula or JSON gives an error, or something that keeps its rules.
#![no_main]

use thalweg_api::Grant;
use thalweg_formats::{Every, Zone, parse_span};
use thalweg_postgres_connect::Address;
use thalweg_wire::{Pattern, json::PAYLOAD, rows::parse_key};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, second) = text.split_once('\n').unwrap_or((text, "UTC"));
    if let (Ok(pattern), Ok(exact)) = (first.parse::<Pattern>(), Pattern::exact(second)) {
        assert_eq!(pattern.as_str().parse::<Pattern>().as_ref(), Ok(&pattern));
        assert_eq!(pattern.covers(&exact), pattern.matches(second));
    }
    if let Ok(grant) = text.parse::<Grant>() {
        assert_eq!(grant.to_string().parse::<Grant>().unwrap(), grant);
    }
    _ = parse_span(first, second.parse().unwrap_or(Zone::UTC));
    _ = text.parse::<Every>();
    _ = parse_key(text);
    let mut derivation = thalweg_ingest::Derivation::default();
    derivation.formula = Some(text.to_owned());
    _ = thalweg_derive::inputs_of(&derivation);
    _ = Address::parse_alone(&format!("postgres://{text}"));
    if let Ok(compact) = PAYLOAD.validate(text.as_bytes()) {
        for json in [text, &compact] {
            serde_json::from_str::<&serde_json::value::RawValue>(json).unwrap();
        }
    }
});
