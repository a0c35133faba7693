//! Any stored block of readings gives an error, or rows that can be spelt. So does any packed change event.
#![no_main]

use thalweg_store::{ChangeEvent, Packed, ReadingRows};

libfuzzer_sys::fuzz_target!(|block: ([i64; Packed::SHAPE], &str, &[u8])| {
    let (mut shape, qualifiers, digits) = block;
    _ = ChangeEvent::unpack(digits, &mut String::new());

    // Hardly any shape would fit its digits by chance.
    shape[0] = shape[0].rem_euclid(8) + 1;
    shape[4..].iter_mut().step_by(2).for_each(|width| *width = width.rem_euclid(11));
    let size = shape[4..].iter().step_by(2).sum::<i64>() * shape[0];
    let packed =
        digits.get(..size as usize).and_then(|it| Packed::from_parts(shape, qualifiers, it));
    let (Some(packed), mut rows) = (packed, ReadingRows::default()) else { return };
    packed.last_id();
    if packed.unpack_into(&mut rows).is_some() {
        assert_eq!(rows.len(), packed.len());
        rows.checksum(0..rows.len());
        rows.spell(0..rows.len(), |_, _| true);
    }
});
