//! Blocks of rows and runs of units, at sizes that the conformance suites' models do not reach.

use std::{collections::BTreeMap, time::Duration};

use futures::executor::block_on;
use proptest::{collection::vec, option, prelude::*};
use thalweg_feed::{Claim, Queue, Unit, Verdict};
use thalweg_store::{Changes, Scan, Store};

use crate::File;

/// The first key, the step to the next, how many, and the length of their values unless they go.
fn stretch() -> impl Strategy<Value = (usize, usize, usize, Option<usize>)> {
    (
        0..300_usize,
        1..9_usize,
        1..60_usize,
        option::weighted(0.7, prop_oneof![9 => 0..60_usize, 1 => 300..1500_usize]),
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn scans_and_the_view_agree_with_a_map_however_blocks_split(commits in vec(vec(stretch(), 1..3), 1..8), from in 0..300) {
        let (file, mut expected) = (File::new(), BTreeMap::new());
        let store = file.store();
        for stretches in commits {
            let mut changes = Changes::new("t", "s").unwrap();
            for (first, step, count, length) in stretches {
                for key in (first..).step_by(step).take(count).map(|n| format!("{n:03}\\t\"é")) {
                    let json = length.map(|length| format!("\"{}\"", r#"\\n\"\t"#.repeat(length)));
                    match &json {
                        Some(json) => changes.put_json(&key, json),
                        None => changes.delete(&key),
                    }.unwrap();
                    expected.insert(key, json);
                }
            }
            block_on(store.commit(changes.into())).unwrap();
        }
        let expected: Vec<_> = expected.into_iter().filter_map(|(key, json)| Some((key, json?))).collect();

        let (from, mut scanned) = (format!("{from:03}"), Vec::new());
        let mut next = Some(Scan::new("t", "s").from(&from).before("4").max_rows(37));
        while let Some(scan) = next {
            let page = block_on(store.scan(scan.clone())).unwrap();
            scanned.extend(page.rows.iter().map(|(key, json)| (key.to_owned(), json.to_owned())));
            next = scan.next(&page);
        }
        prop_assert!(scanned.iter().eq(expected.iter().filter(|(key, _)| (&*from.."4").contains(&&**key))));

        let db = file.connect();
        let mut view = db.prepare("SELECT key, value FROM thalweg_rows ORDER BY key").unwrap();
        prop_assert!(view.query_map([], |row| <(String, String)>::try_from(row)).unwrap().map(Result::unwrap).eq(expected));
    }

    #[test]
    fn each_unit_keeps_its_own_fate_however_its_run_is_cut(
        fates in Just((0..60_usize).collect::<Vec<_>>()).prop_shuffle().prop_flat_map(|order| (Just(order), vec(0..4_u8, 60), 0..60_usize)),
    ) {
        let ((mut order, fates, in_order), file) = (fates, File::new());
        order[..in_order].sort_unstable();
        let (queue, claim) = (file.store(), Claim::new(99, Duration::from_secs(60), 9));
        block_on(queue.push("jobs", (0..60).map(|n| Unit::new(n.to_string(), vec![n]).into()).collect())).unwrap();
        let leases = block_on(queue.claim("jobs", claim)).unwrap().leases;
        let verdicts = [Verdict::Done, Verdict::HandBack, Verdict::Bury("bad".into()), Verdict::Renew(claim.lease * 2)];
        let verdicts = order.iter().map(|&n| (leases[n].ticket, verdicts[usize::from(fates[n])].clone()));
        prop_assert_eq!(block_on(queue.settle("jobs", verdicts.collect())), Ok(vec![]));

        let with = |fate| (0..60).zip(&fates).filter(move |(_, own)| **own == fate).map(|(n, _)| vec![n]);
        prop_assert_eq!(block_on(queue.depth("jobs")).unwrap().in_flight, with(3).count() as u64);
        prop_assert!(block_on(queue.claim("jobs", claim)).unwrap().leases.into_iter().map(|lease| lease.unit.body).eq(with(1)));
        let dead = block_on(queue.dead_letters("jobs", 30, 99)).unwrap();
        prop_assert!(dead.into_iter().map(|letter| letter.unit.body).eq(with(2).filter(|body| body[0] >= 30)));
    }
}
