//! What is read as columns is what is read a reading at a time.

use std::collections::BTreeMap;

use futures::executor::block_on;
use proptest::{collection::btree_map, option, prelude::*};
use thalweg::{
    export::{Export, Format, Options},
    ingest::{Pass, Payload, Reading, Span, StoreTarget, Target, chrono::DateTime},
    log::Log,
    store::MemoryStore,
};

/// Values and qualifiers, by second and replicate.
type Series = BTreeMap<(i64, u32), (i8, Option<String>)>;

fn any_series() -> impl Strategy<Value = Series> {
    let id = (0..30_i64, prop_oneof![5 => Just(0), 1 => 0..3_u32]);
    btree_map(id, (any::<i8>(), option::weighted(0.2, "[AP]")), 1..60)
}

fn payload(index: usize, series: &Series) -> Payload {
    let reading =
        |(&(second, replicate), (value, qualifier)): (&(i64, u32), &(i8, Option<String>))| {
            let mut reading =
                Reading::new(DateTime::from_timestamp_secs(second).unwrap(), f64::from(*value));
            (reading.replicate, reading.qualifier) =
                (replicate, qualifier.as_deref().map(Into::into));
            reading
        };
    Payload::within(format!("weir/{index}"), Span::ALL, series.iter().map(reading).collect())
}

proptest! {
    #[test]
    fn a_wide_export_has_a_row_for_each_time_and_replicate(all in proptest::collection::vec(any_series(), 1..4)) {
        let (target, mut pass) = (StoreTarget::new(MemoryStore::new()), Pass::partial("weir"));
        pass.series = all.iter().enumerate().map(|(index, series)| payload(index, series)).collect();
        block_on(target.submit(&pass)).unwrap();
        let (mut options, mut text) = (Options::default(), Vec::new());
        (options.wide, options.qualifiers) = (true, true);
        let export = block_on(Export::new(&target, Some(&target), options)).unwrap();
        block_on(export.write(Format::Csv, &mut text)).unwrap();

        let ids: std::collections::BTreeSet<_> = all.iter().flat_map(Series::keys).collect();
        let row = |id: &(i64, u32)| {
            let cells = all.iter().map(|series| match series.get(id) {
                Some((value, qualifier)) => format!(",{value},{}", qualifier.as_deref().unwrap_or("")),
                None => ",,".to_owned(),
            });
            format!("1970-01-01T00:00:{:02}Z{}", id.0, cells.collect::<String>())
        };
        let text = String::from_utf8(text).unwrap();
        prop_assert_eq!(Vec::from_iter(text.lines().skip(1)), Vec::from_iter(ids.into_iter().map(row)));
    }
}

#[test]
fn filling_many_gaps_makes_few_events() {
    let (store, all) =
        (MemoryStore::new(), Series::from_iter((0..9000).map(|second| ((second, 0), (1, None)))));
    let target = StoreTarget::new(store.clone());
    let mut sparse = all.clone();
    sparse.retain(|(second, _), _| second % 10 == 0);
    for series in [sparse, all] {
        block_on(target.submit(&Pass::partial("weir").with(payload(0, &series)))).unwrap();
    }
    assert!((10..20).contains(&block_on(store.head()).unwrap()));
}
