use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use thalweg_wire::{check_name, limits};

use crate::{Error, error::rejected};

/// The qualifier of a reading that lies outside its series' valid range.
pub const OUT_OF_RANGE: &str = "out-of-range";

/// What a series is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Metadata {
    /// The unit of its values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// What is measured, and how.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// In degrees north.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latitude: Option<f64>,
    /// In degrees east.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longitude: Option<f64>,
    /// Free words.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tags: BTreeSet<String>,
    /// A reading below this gets the qualifier `out-of-range`, after any that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// And so does one above this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
}

impl Metadata {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn valid_range(&self) -> (f64, f64) {
        (self.min.unwrap_or(f64::NEG_INFINITY), self.max.unwrap_or(f64::INFINITY))
    }

    /// Takes from `other` what is not known.
    pub(crate) fn fill_from(&mut self, other: Self) {
        self.unit = self.unit.take().or(other.unit);
        self.description = self.description.take().or(other.description);
        self.latitude = self.latitude.or(other.latitude);
        self.longitude = self.longitude.or(other.longitude);
        self.tags.extend(other.tags);
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        self.unit.iter().try_for_each(|unit| check_name("unit", unit))?;
        limits::check("the list of tags", self.tags.len(), limits::MAX_LISTED, "tags")?;
        self.tags.iter().try_for_each(|tag| check_name("tag", tag))?;
        let description = self.description.as_ref().map_or(0, String::len);
        limits::check("the description", description, limits::MAX_REMARK_BYTES, "bytes")?;
        if self.description.as_ref().is_some_and(|text| text.contains('\0')) {
            return Err(rejected("the description holds a null character"));
        }
        for (what, range, most, value) in [
            ("the latitude", "from -90 to 90", 90.0, self.latitude),
            ("the longitude", "from -180 to 180", 180.0, self.longitude),
            ("the least valid value", "finite", f64::MAX, self.min),
            ("the greatest valid value", "finite", f64::MAX, self.max),
        ] {
            if let Some(value) = value.filter(|value| !(-most..=most).contains(value)) {
                return Err(Error::BadSetting { what, range, value });
            }
        }
        match self.valid_range() {
            (min, max) if min > max => {
                Err(rejected(format!("no value is both at least {min} and at most {max}")))
            }
            _ => Ok(()),
        }
    }
}
