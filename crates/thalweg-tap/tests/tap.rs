//! The hook and its taps, with no bus.
#![cfg(test)]

use proptest::{collection::vec, prelude::*};
use thalweg_tap::{Facts, Filter, Hook, Outcome};

fn pass(hook: &Hook, subject: &str, outcome: Outcome) {
    let mut trace = hook.begin();
    trace.hop("log");
    trace.reached("packing");
    hook.finish(trace, || Facts::new(subject, 1, outcome).from("c1", Some("till")));
}

#[test]
fn with_no_tap_live_nothing_is_allocated() {
    let hook = Hook::new("d");
    let allocations =
        || allocation_counter::measure(|| pass(&hook, "a", Outcome::Nobody)).count_total;
    assert_eq!(allocations(), 0);
    let tap = hook.tap(Filter::default(), 8).unwrap();
    assert!(allocations() > 0);
    drop(tap);
    assert_eq!(allocations(), 0);
}

#[test]
fn a_tap_that_goes_live_midway_does_not_know_the_stations() {
    let hook = Hook::new("d");
    let mut trace = hook.begin();
    let mut tap = hook.tap(Filter::default(), 8).unwrap();
    trace.reached("packing");
    hook.finish(trace, || Facts::new("a", 1, Outcome::Delivered).admitted(4));
    hook.finish(hook.begin(), || Facts::new("b\n", 1, Outcome::Unresolved));
    let seen: Vec<_> = tap
        .drain()
        .messages
        .into_iter()
        .map(|m| (m.id, m.subject, m.from, m.to_stations))
        .collect();
    assert_eq!(
        seen,
        [
            ("d:4".into(), "a".into(), "thalweg.d".into(), None),
            ("d:x2".into(), "b?".into(), "thalweg.d".into(), Some(vec![]))
        ]
    );
}

#[test]
fn filters_select_by_subject_outcome_and_station() {
    let (hook, all) = (Hook::new("d"), Filter::default);
    let filters = [
        all().subject("a*".parse().unwrap()),
        all().outcome(Outcome::Refused).outcome(Outcome::Nobody),
        all().station("till"),
        all().station("packing").outcome(Outcome::Delivered),
        all().station("office"),
    ];
    let mut taps = filters.map(|filter| hook.tap(filter, 8).unwrap());
    for (subject, outcome) in
        [("a", Outcome::Delivered), ("b", Outcome::Nobody), ("c", Outcome::Refused)]
    {
        pass(&hook, subject, outcome);
    }
    let subjects = taps
        .each_mut()
        .map(|tap| tap.drain().messages.into_iter().map(|m| m.subject).collect::<String>());
    assert_eq!(subjects, ["a", "bc", "abc", "a", ""]);
}

#[test]
fn under_pressure_it_samples_and_afterwards_it_stops() {
    let hook = Hook::new("d");
    let mut tap = hook.tap(Filter::default(), 10).unwrap();
    let batches = [100, 100, 3, 3].map(|count| {
        (0..count).for_each(|_| pass(&hook, "a", Outcome::Nobody));
        let batch = tap.drain();
        (batch.one_in, batch.messages.len(), batch.sampled_out, batch.dropped)
    });
    assert_eq!(batches, [(1, 10, 0, 90), (10, 10, 90, 0), (10, 1, 2, 0), (1, 3, 0, 0)]);
}

#[test]
fn at_most_256_taps_are_live() {
    let hook = Hook::new("d");
    let mut taps: Vec<_> = (0..256).map(|_| hook.tap(Filter::default(), 1).unwrap()).collect();
    assert!(hook.tap(Filter::default(), 1).unwrap_err().to_string().contains("256"));
    taps.pop();
    assert!(hook.tap(Filter::default(), 1).is_ok());
    assert!(hook.tap(Filter::default(), usize::MAX).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn the_counts_add_up_while_threads_publish(capacity in 1..40_usize, bursts in vec(0..400_u64, 1..4)) {
        let hook = Hook::new("d");
        let mut tap = hook.tap(Filter::default().subject("a".parse().unwrap()), capacity).unwrap();
        let (total, mut seen) = (bursts.iter().sum::<u64>(), 0);
        std::thread::scope(|scope| {
            for &count in &bursts {
                let hook = &hook;
                scope.spawn(move || (0..2 * count).for_each(|n| pass(hook, ["a", "b"][n as usize % 2], Outcome::Nobody)));
            }
            while seen < total {
                let batch = futures::executor::block_on(tap.next());
                assert!(batch.messages.len() <= capacity);
                seen += batch.messages.len() as u64 + batch.sampled_out + batch.dropped;
            }
        });
        prop_assert_eq!((seen, tap.drain().seen()), (total, 0));
    }
}
