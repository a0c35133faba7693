//! Reads time series from files as people really have them.
//!
//! ```
//! use thalweg_formats::{Options, Reader, Window};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let file = "Weir gauge, downloaded in March
//!     Datum;Pegel
//!     13.03.2026 00:00;1,20
//!     13.03.2026 01:00;1,22
//!     ";
//!     let mut options = Options::default();
//!     options.zone = Some("Europe/Berlin".parse()?);
//!     let parsed = Reader::new("weir", options).read(file.as_bytes())?;
//!
//!     let pass = parsed.into_pass(Window::File)?;
//!     assert_eq!(pass.series[0].name, "weir/Pegel");
//!     assert_eq!(pass.series[0].readings[0].time.to_string(), "2026-03-12 23:00:00 UTC");
//!     assert_eq!(pass.series[0].readings[0].value, 1.2);
//!     Ok(())
//! }
//! ```
//!
//! The worst fault is a silent misread. Where a file can be read in two ways, the [`Error`] says so
//! and names the option that settles it. Where it can be read in one, [`Parsed::findings`] says
//! what was decided and why.
//!
//! Every file goes through one pipeline. A vendor's format is only a few lines of description.
//!
//! | Stage | Decides |
//! |---|---|
//! | Bytes | Compressed, in an archive or neither; a workbook or text |
//! | Text | The encoding and the line endings |
//! | Table | Delimited text, JSON objects, a sheet or a frame, as rows of cells |
//! | Layout | The header, the rows of data, and the columns that hold the time |
//! | Reshape | Whether the times are across the columns; if so, it makes a row of each |
//! | Readings | From all rows: the order of dates, each column's decimal mark, and what is a series |

mod annotated;
mod array;
mod bad_rows;
mod bytes;
mod described;
mod encoding;
mod error;
mod json;
mod kept;
mod layout;
mod memory;
mod notes;
mod number;
mod options;
mod pages;
mod parsed;
mod positions;
mod quantity;
mod reader;
mod readings;
mod records;
mod reshape;
mod table;
mod text;
mod time;
mod unzip;
mod vendor;

pub use described::Described;
pub use error::Error;
pub use json::Outline;
pub use notes::Finding;
pub(crate) use options::DateOrder;
pub use options::{Decimal, Delimiter, Duplicates, Header, Options};
pub use parsed::{Parsed, PreviewRow, Series, Window};
pub use reader::{Draft, Reader};
pub use records::{Record, read_records, settle_dates};
#[cfg(feature = "arrow")]
pub use table::Frame;
pub use time::{Every, Zone, parse_period, parse_span};
