//! Any bytes as a stored chunk give an error, or offsets in order from its first to its last.
#![no_main]

libfuzzer_sys::fuzz_target!(|chunk: (i64, i64, Option<i64>, &[u8])| {
    let (first, last, size, data) = chunk;
    if let Some(offsets) = thalweg_sqlite::fuzz_chunk(first, last, size, data) {
        assert!(offsets.is_sorted_by(|earlier, later| earlier < later));
        assert_eq!((offsets.first(), offsets.last()), (Some(&first), Some(&last)));
    }
});
