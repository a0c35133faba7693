//! The suite for `Log`.

pub mod model;
pub mod rules;
mod sharing;

use thalweg_log::{Batch, Event, Log, Pattern, Read, Start, StreamEvent};

/// Makes a module `log` of tests for an [`Engine`](crate::Engine) whose handle is a
/// [`Log`](thalweg_log::Log).
#[macro_export]
macro_rules! log_suite {
    ($engine:ty $(, #[$attribute:meta])?) => {
        $crate::suite!(
            log,
            $engine,
            cfg_attr(true, test $(, $attribute)?),
            [
                an_event_returns_as_it_was_published,
                bad_events_are_refused_and_take_no_offset,
                an_append_is_limited_to_64_mib,
                a_page_is_bounded_but_never_empty_before_the_end,
                large_interleaved_batches_read_in_order_from_anywhere,
                a_pattern_reads_only_its_streams_however_many,
                an_idempotency_key_holds_for_24_hours,
                one_of_many_racing_for_an_offset_wins,
                time_never_runs_backwards,
                offsets_survive_trimming_everything,
                resuming_below_a_floor_names_it,
                a_reader_from_the_oldest_passes_old_floors_but_not_new_ones,
                a_consumer_is_passed_only_by_force_and_then_shows_what_it_missed,
                a_new_consumer_begins_after_a_trim_only_when_asked,
                a_consumer_only_moves_forward_until_reset,
                a_running_consumer_does_not_undo_a_reset,
                a_cursor_of_another_history_is_refused,
                a_cursor_of_another_history_is_refused_though_its_mark_is_trimmed,
                a_tag_outlives_its_event_and_differs_between_logs,
                a_follower_misses_nothing_that_others_publish,
                one_follower_holds_a_consumer_and_another_takes_over,
                a_hold_is_renewed_released_and_not_kept_by_a_clock_set_back,
                retention_bounds_each_stream_and_passes_no_consumer_unasked,
            ]
        );
    };
}

pub(crate) fn pattern(text: &str) -> Pattern {
    Pattern::new(text).unwrap()
}

/// A batch with one small event for each stream named.
fn batch_to(streams: &[&str]) -> Batch {
    let mut batch = Batch::new();
    for stream in streams {
        batch.push(Event::new(*stream, &0).unwrap()).unwrap();
    }
    batch
}

/// Every event from `start` to the end, read page by page.
pub(crate) async fn read_all(log: &impl Log, streams: &str, start: Start) -> Vec<StreamEvent> {
    let mut read = Read::new(pattern(streams)).start(start);
    let mut events = Vec::new();
    loop {
        let page = log.read(read.clone()).await.unwrap();
        let is_last = page.is_last();
        read = read.start(page.next);
        events.extend(page.events);
        if is_last {
            return events;
        }
    }
}

fn offsets(events: &[StreamEvent]) -> Vec<i64> {
    events.iter().map(|event| event.offset).collect()
}
