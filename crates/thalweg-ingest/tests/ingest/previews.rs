//! Dry runs, and doing only what one has shown.

use proptest::{collection::btree_map, prelude::*};

use crate::*;

fn dry_run(max_differences: usize) -> SubmitOptions {
    with(|options| {
        (options.dry_run, options.max_differences) = (true, max_differences);
        (options.guard.max_loss, options.guard.guard_values) = (Some(100.0), Some(false));
    })
}

fn as_shown(preview: &Report) -> SubmitOptions {
    with(|options| options.previewed = Some(preview.preview.clone().unwrap()))
}

#[tokio::test]
async fn a_pass_is_previewed_again_if_its_own_readings_have_changed_and_only_then() {
    let (target, _) = target();
    let pass = stage(hours(0, 3), [(0, 1.0), (1, 1.0), (2, 1.0)]);
    let first = target.submit_with(&pass, &dry_run(0)).await.unwrap();
    target.submit(&stage(hours(1, 2), [(1, 1.5)])).await.unwrap();

    let second = target.submit_with(&pass, &as_shown(&first)).await.unwrap();
    assert_eq!((second.dry_run, second.pass, second.counts), (true, None, counts(2, 1, 0, 0, 0)));
    assert_eq!(values(&target, Query::new(STAGE)).await, [1.5]);

    // The counts are the same, and the value that would be lost is another.
    target.submit(&stage(hours(1, 2), [(1, 1.6)])).await.unwrap();
    let third = target.submit_with(&pass, &as_shown(&second)).await.unwrap();
    assert_eq!((third.dry_run, third.counts), (true, second.counts));

    target.submit(&stage(hours(5, 6), [(5, 2.0)])).await.unwrap();
    let done = target.submit_with(&pass, &as_shown(&third)).await.unwrap();
    assert_eq!((done.dry_run, done.pass, done.preview), (false, Some(4), None));
    assert_eq!(values(&target, Query::new(STAGE)).await, [1.0, 1.0, 1.0, 2.0]);
}

#[tokio::test]
async fn a_previewed_amendment_is_made_once_and_its_token_fits_no_other() {
    let (target, _) = target();
    target.submit(&stage(hours(0, 1), [(0, 1.0)])).await.unwrap();
    let shift = |by| Amendment::new("weir", correct(hours(0, 1), |one| one.offset = Some(by)));
    let shown = as_shown(&target.amend(&shift(1.0), &dry_run(0)).await.unwrap());

    assert!(target.amend(&shift(5.0), &shown).await.unwrap().dry_run);
    assert_eq!(target.amend(&shift(1.0), &shown).await.unwrap().pass, Some(2));
    assert!(target.amend(&shift(1.0), &shown).await.unwrap().dry_run);
    assert_eq!(values(&target, Query::new(STAGE)).await, [2.0]);
}

proptest! {
    #[test]
    fn a_short_list_has_the_earliest_withdrawals_then_changes_then_new_readings(
        before in btree_map(0..12_i64, 0..2_u8, 1..12),
        after in btree_map(0..12_i64, 0..2_u8, 1..12),
        most in 0..8_usize,
    ) {
        prop_assume!(before != after);
        let listed = |report: Report| report.series.into_iter().flat_map(|one| one.differences);
        let [before, after] = [before, after]
            .map(|values| stage(Span::ALL, values.into_iter().map(|(n, value)| (n, value.into()))));
        let approved = approving(&Some(SubmitOptions::APPROVE_ALL.to_owned()));
        let (target, _) = target();
        let [all, of_pass, of_states, of_undo] = futures::executor::block_on(async {
            target.submit(&before).await.unwrap();
            let all = target.submit_with(&after, &dry_run(usize::MAX)).await;
            let of_pass = target.submit_with(&after, &dry_run(most)).await;
            target.submit_with(&after, &approved).await.unwrap();
            let of_states = compare(&target, "weir", [View::AsOf(1), View::AsOf(2)], most).await;
            target.submit_with(&before, &approved).await.unwrap();
            let undo = Amendment::new("weir", Operation::Undo(3));
            [all, of_pass, of_states, target.amend(&undo, &dry_run(most)).await].map(Result::unwrap)
        });

        let mut expected: Vec<_> = listed(all).collect();
        expected.sort_by_key(|one| ["withdrawn", "changed", "new"].iter().position(|w| *w == one.word()));
        expected.truncate(most);
        expected.sort_by_key(|one| one.reading().time);
        for report in [of_pass, of_states, of_undo] {
            prop_assert_eq!(&listed(report).collect::<Vec<_>>(), &expected);
        }
    }
}
