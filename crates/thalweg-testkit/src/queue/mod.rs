//! The suite for `Queue`.

mod least;
pub mod model;
mod order;
pub mod rules;

use std::time::Duration;

use thalweg_feed::{Claim, Push, Unit};

/// Makes a module `queue` of tests for an [`Engine`](crate::Engine) whose handle is a
/// [`Queue`](thalweg_feed::Queue). It is held to the [`Guarantees`](thalweg_feed::Guarantees) that it
/// declares.
#[macro_export]
macro_rules! queue_suite {
    ($engine:ty $(, #[$attribute:meta])?) => {
        $crate::suite!(
            queue,
            $engine,
            cfg_attr(true, test $(, $attribute)?),
            [
                units_come_oldest_first_and_only_from_their_feed,
                a_bad_push_stores_nothing,
                a_delayed_unit_waits_for_its_time,
                an_old_ticket_can_do_nothing,
                a_number_is_not_given_again_once_the_feed_is_empty,
                a_unit_that_kills_its_worker_is_buried_alone_at_the_cap,
                a_lapsed_unit_keeps_no_busy_claimant_from_other_units,
                handing_back_costs_no_attempt,
                renewed_work_is_never_rescued,
                a_renewal_that_was_held_up_with_the_claim_still_wins,
                any_reason_can_be_stored,
                dead_letters_are_listed_redriven_and_purged,
                racing_claimants_never_share_a_unit,
                a_waiting_claimant_hears_of_a_push_from_elsewhere,
                a_unit_that_always_lapses_is_buried_at_the_cap_and_its_tickets_go_stale,
                a_delayed_or_failed_unit_comes_late_and_a_renewed_one_not_again,
                a_lease_is_not_changed_by_another_claimants,
                units_of_a_key_run_one_at_a_time_in_order,
                a_dead_letter_holds_up_its_key_unless_it_is_skipped,
                racing_pushers_and_workers_keep_each_key_in_order,
                a_priority_lasts_through_a_delay_and_a_burial,
                a_duplicate_is_dropped_only_while_its_like_waits,
                a_push_that_is_sent_again_or_late_is_dropped,
                units_are_shown_and_only_waiting_ones_cancelled,
                a_paused_feed_leases_nothing_until_it_is_resumed,
                a_parent_and_a_number_come_back_with_the_lease,
                what_an_engine_does_not_keep_it_refuses_by_name,
            ]
        );
    };
}

const FEED: &str = "jobs";
const LEASE: Duration = Duration::from_secs(30);
const CAP: u32 = 3;

fn claim(max: usize) -> Claim {
    Claim::new(max, LEASE, CAP)
}

fn units(ids: &[&str]) -> Vec<Push> {
    ids.iter().map(|id| Unit::new(*id, id.as_bytes().to_vec()).into()).collect()
}
