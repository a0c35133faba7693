//! Readings as columns of packed decimals, in about four bytes each.
//!
//! There are six columns of whole numbers. Each is stored as its least number, and then what each row has
//! above that, in as many bytes as the greatest needs: none if all are the same. A byte holds two decimal digits.
//! That takes a fifth more room than binary, and lets plain SQL read a number as `CAST(hex(substr(…)) AS INTEGER)`.

use std::{collections::HashMap, ops::Range, sync::Arc};

use super::{ReadingRows, decimal};
use crate::column::Column;

const COLUMNS: usize = 6;
/// The steps that were skipped. Row `i` is at `first + (i + skipped) * step` microseconds.
const SKIPPED: usize = 0;
const REPLICATE: usize = 1;
/// The value's digits,
const SIGNIFICAND: usize = 2;
/// and its power of ten.
const EXPONENT: usize = 3;
const PASS: usize = 4;
/// Its place in the list of them, counted from 1, or 0 for none.
const QUALIFIER: usize = 5;

/// Eighteen digits, which hold the microseconds of 10,000 years, and any float's digits with their sign.
const MAX_WIDTH: usize = 9;
/// The byte for each number below 100.
const PAIRS: [u8; 100] = {
    let (mut pairs, mut number) = ([0; 100], 0);
    while number < 100 {
        pairs[number as usize] = number + number / 10 * 6;
        number += 1;
    }
    pairs
};

/// Up to [`MAX_ROWS`](Self::MAX_ROWS) rows that are readings, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Packed {
    /// The number of rows, the first time and the step; then each column's least number and its width.
    pub shape: [i64; Self::SHAPE],
    /// A JSON list of the qualifiers, or nothing if there are none.
    pub qualifiers: String,
    /// The columns, one after another.
    pub digits: Vec<u8>,
}

impl Packed {
    /// How many numbers a shape has.
    pub const SHAPE: usize = 3 + 2 * COLUMNS;
    /// As text these fit in one event, however long their qualifiers.
    pub const MAX_ROWS: usize = 900;
    /// What is left of a page of SQLite's, beside the shape.
    pub const MAX_BYTES: usize = 3930;

    /// Packs `rows`, which are in order, in as few pieces as leave each room to grow by a byte a row. The first
    /// revision takes that for its pass.
    pub fn pieces(rows: &ReadingRows) -> impl Iterator<Item = Self> {
        let (mut start, mut count) = (0, Self::MAX_ROWS);
        std::iter::from_fn(move || {
            while start < rows.len() {
                let packed = Self::new(rows, start..rows.len().min(start + count));
                let tried = packed.len();
                // The next piece is probably like this one.
                count =
                    (Self::MAX_BYTES * tried / (packed.bytes() + tried)).clamp(1, Self::MAX_ROWS);
                if count >= tried {
                    start += tried;
                    return Some(packed);
                }
            }
            None
        })
    }

    /// Packs at least one of `rows`, which are in order, however large that comes out.
    pub fn new(rows: &ReadingRows, range: Range<usize>) -> Self {
        let readings = &rows.readings;
        let micros = &readings.micros[range.clone()];
        let (step, skipped) = steps_of(micros);
        let (digits, exponents) = decimal::split(&readings.values[range.clone()]);
        let (mut words, mut places) = (Vec::new(), HashMap::new());
        let qualifiers = numbers_of(&readings.qualifiers, range.clone(), |qualifier| {
            let Some(word) = qualifier.as_deref() else { return 0 };
            *places.entry(word).or_insert_with(|| {
                words.push(word);
                words.len() as i64
            })
        });
        let replicates = numbers_of(&readings.replicates, range.clone(), |&n| n.into());
        let passes = match Vec::from_iter(rows.runs(range))[..] {
            [(_, only)] => vec![only as i64],
            ref runs => {
                runs.iter().flat_map(|(run, pass)| run.clone().map(|_| *pass as i64)).collect()
            }
        };

        let mut packed = Self { shape: [0; _], qualifiers: String::new(), digits: Vec::new() };
        packed.shape[..3].copy_from_slice(&[micros.len() as i64, micros[0], step]);
        for (at, column) in
            [skipped, replicates, digits, exponents, passes, qualifiers].iter().enumerate()
        {
            packed.put_column(at, column);
        }
        if !words.is_empty() {
            packed.qualifiers = serde_json::to_string(&words).unwrap_or_default();
        }
        packed
    }

    /// Takes the parts that were stored, if the digits fit the shape.
    pub fn from_parts(shape: [i64; Self::SHAPE], qualifiers: &str, digits: &[u8]) -> Option<Self> {
        let widths = shape[4..].iter().step_by(2);
        let is_sound = (1..=Self::MAX_ROWS as i64).contains(&shape[0])
            && widths.clone().all(|width| (0..=MAX_WIDTH as i64).contains(width))
            && widths.sum::<i64>() * shape[0] == digits.len() as i64;
        is_sound.then(|| Self { shape, qualifiers: qualifiers.to_owned(), digits: digits.to_vec() })
    }

    /// How many rows it has.
    #[expect(clippy::len_without_is_empty, reason = "it never is")]
    pub fn len(&self) -> usize {
        self.shape[0] as usize
    }

    /// Its size, but for the shape.
    pub fn bytes(&self) -> usize {
        self.qualifiers.len() + self.digits.len()
    }

    /// The time of its first row, in microseconds since 1970.
    pub fn first_micros(&self) -> i64 {
        self.shape[1]
    }

    /// The time and the replicate of its last row.
    pub fn last_id(&self) -> (i64, u32) {
        let last = self.len() - 1;
        let number = |at| {
            let (least, width, bytes) = self.column(at);
            least.wrapping_add(from_digits(&bytes[last * width..]))
        };
        (self.time(last, number(SKIPPED)), number(REPLICATE) as u32)
    }

    /// Adds its rows to `rows`, unless its qualifiers, replicates or passes cannot be such.
    pub fn unpack_into(&self, rows: &mut ReadingRows) -> Option<()> {
        let words: Vec<Arc<str>> = match &*self.qualifiers {
            "" => Vec::new(),
            json => serde_json::from_str(json).ok()?,
        };
        let readings = &mut rows.readings;
        readings.forget_slice();
        self.read_column(SKIPPED, &mut readings.micros, |row, skipped| self.time(row, skipped));
        self.read_values(&mut readings.values);
        self.each_run(REPLICATE, |replicate, count| {
            replicate.try_into().ok().map(|replicate| readings.replicates.repeat(replicate, count))
        })?;
        self.each_run(QUALIFIER, |place, count| {
            let word = match usize::try_from(place).ok()? {
                0 => None,
                place => Some(words.get(place - 1)?.clone()),
            };
            readings.qualifiers.repeat(word, count);
            Some(())
        })?;
        self.each_run(PASS, |pass, count| {
            pass.try_into().ok().map(|pass| rows.add_passes(pass, count))
        })
    }

    /// Its rows, as for [`unpack_into`](Self::unpack_into).
    pub fn unpack(&self) -> Option<ReadingRows> {
        let mut rows = ReadingRows::default();
        self.unpack_into(&mut rows).map(|()| rows)
    }

    #[inline]
    fn time(&self, row: usize, skipped: i64) -> i64 {
        self.shape[1].wrapping_add(skipped.wrapping_add(row as i64).wrapping_mul(self.shape[2]))
    }

    fn read_values(&self, values: &mut Vec<f64>) {
        let ((least, width, _), (exponent, exponent_width, _)) =
            (self.column(SIGNIFICAND), self.column(EXPONENT));
        let most = least.unsigned_abs() + 100_u64.pow(width as u32);
        if let (Some(divisor), 0) = (decimal::divisor(most, exponent), exponent_width) {
            return self.read_column(SIGNIFICAND, values, |_, digits| digits as f64 / divisor);
        }
        let (mut exponents, mut spare) = (Vec::new(), String::new());
        self.read_column(EXPONENT, &mut exponents, |_, exponent| exponent);
        self.read_column(SIGNIFICAND, values, |row, digits| {
            decimal::join(digits, exponents[row], &mut spare)
        });
    }

    /// Shows `take` each number of a column, and how many times running it comes.
    fn each_run(&self, at: usize, mut take: impl FnMut(i64, usize) -> Option<()>) -> Option<()> {
        let (least, width, bytes) = self.column(at);
        let mut take = |bytes, count| take(least.wrapping_add(from_digits(bytes)), count);
        match width {
            0 => take(&[], self.len()),
            1 => bytes.chunk_by(u8::eq).try_for_each(|run| take(&run[..1], run.len())),
            _ => bytes.chunks(width).try_for_each(|number| take(number, 1)),
        }
    }

    /// A column's least number, its width and its bytes.
    fn column(&self, at: usize) -> (i64, usize, &[u8]) {
        let width = |at: usize| self.shape[4 + 2 * at] as usize;
        let start = (0..at).map(width).sum::<usize>() * self.len();
        (self.shape[3 + 2 * at], width(at), &self.digits[start..][..width(at) * self.len()])
    }

    /// Adds what `item` makes of each row's index and number to `out`.
    #[inline]
    fn read_column<T>(&self, at: usize, out: &mut Vec<T>, mut item: impl FnMut(usize, i64) -> T) {
        let (least, width, bytes) = self.column(at);
        let mut item =
            |(row, bytes): (usize, &[u8])| item(row, least.wrapping_add(from_digits(bytes)));
        // The usual widths are spelt out, so that their loops are unrolled.
        match width {
            0 => out.extend((0..self.len()).map(|row| item((row, &[])))),
            1 => out.extend(bytes.chunks_exact(1).enumerate().map(item)),
            2 => out.extend(bytes.as_chunks::<2>().0.iter().map(|n| &n[..]).enumerate().map(item)),
            3 => out.extend(bytes.as_chunks::<3>().0.iter().map(|n| &n[..]).enumerate().map(item)),
            _ => out.extend(bytes.chunks_exact(width).enumerate().map(item)),
        }
    }

    /// `numbers` has one for each row, or one for all.
    fn put_column(&mut self, at: usize, numbers: &[i64]) {
        let bounds =
            |(least, most): (i64, i64), &number: &i64| (least.min(number), most.max(number));
        let (least, most) = numbers.iter().fold((i64::MAX, i64::MIN), bounds);
        let width = (most - least).checked_ilog10().map_or(0, |log| log as usize / 2 + 1);
        (self.shape[3 + 2 * at], self.shape[4 + 2 * at]) = (least, width as i64);
        if width == 0 {
            return;
        }
        let start = self.digits.len();
        self.digits.resize(start + width * numbers.len(), 0);
        for (bytes, number) in self.digits[start..].chunks_exact_mut(width).zip(numbers) {
            let mut rest = (number - least) as u64;
            for byte in bytes.iter_mut().rev() {
                (*byte, rest) = (PAIRS[(rest % 100) as usize], rest / 100);
            }
        }
    }
}

#[inline]
fn from_digits(bytes: &[u8]) -> i64 {
    bytes.iter().fold(0, |number, &byte| number * 100 + i64::from(byte - (byte >> 4) * 6))
}

/// The longest step on which all these times lie, and how many steps have been skipped before each.
fn steps_of(micros: &[i64]) -> (i64, Vec<i64>) {
    let intervals = || micros.windows(2).map(|pair| pair[1] - pair[0]);
    let common_divisor = |mut step: i64, mut interval: i64| {
        while interval != step && interval != 0 {
            (step, interval) = (interval, step % interval);
        }
        step
    };
    let first = intervals().next().unwrap_or(1);
    if first > 0 && intervals().fold(true, |all, interval| all & (interval == first)) {
        return (first, vec![0]);
    }
    let step = intervals().fold(0, common_divisor).max(1);
    let mut skipped = 0;
    let before_next = intervals().map(|interval| {
        if interval != step {
            skipped += interval / step - 1;
        }
        skipped
    });
    (step, [0].into_iter().chain(before_next).collect())
}

/// The number of each item in `range`, or of the one that they all are.
fn numbers_of<'c, T: Clone + PartialEq>(
    column: &'c Column<T>,
    range: Range<usize>,
    mut number: impl FnMut(&'c T) -> i64,
) -> Vec<i64> {
    match column.same() {
        Some(same) => vec![number(same)],
        None => range.map(|index| number(column.get(index))).collect(),
    }
}
