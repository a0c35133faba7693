//! What a source keeps from one file for the next, as its pass's `settings`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    DateOrder, Options,
    positions::Positions,
    readings::{Origin, Signs, Subjects, Units},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Memory {
    #[serde(default)]
    pub(crate) options: Options,
    pub(crate) date_order: Option<DateOrder>,
    #[serde(default, skip_serializing_if = "Positions::is_empty")]
    pub(crate) positions: Positions,
    /// The name of the sheet, if the options give it by position.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sheet: Option<String>,
    #[serde(default, skip_serializing_if = "Units::is_empty")]
    pub(crate) units: Units,
    #[serde(default, skip_serializing_if = "Subjects::is_empty")]
    pub(crate) subjects: Subjects,
    /// The names of zones in its files that `--zone` was given to explain. It is absent from the
    /// settings of sources that were stored when times without a zone were taken as UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) zone_names: Option<Vec<String>>,
    /// The edition of the rules by which its times were read.
    #[serde(default)]
    pub(crate) time_rules: u32,
    /// That of its rows, if they are of months or longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) frequency: Option<String>,
    #[serde(default, skip_serializing_if = "Origin::is_empty")]
    pub(crate) origin: Origin,
    /// What else may tell where its files are from.
    #[serde(default, skip_serializing_if = "Signs::is_empty")]
    pub(crate) signs: Signs,
    /// The columns of numbers that `--value` has left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) left_out: Option<Vec<String>>,
}

impl Memory {
    /// The present edition of the rules for times.
    pub(crate) const TIME_RULES: u32 = 1;

    /// That of a source which has had no file.
    pub(crate) fn new() -> Self {
        Self {
            options: Options::default(),
            date_order: None,
            positions: Positions::new(),
            sheet: None,
            units: Units::new(),
            subjects: Subjects::new(),
            zone_names: Some(Vec::new()),
            time_rules: Self::TIME_RULES,
            frequency: None,
            origin: Origin::new(),
            signs: Signs::new(),
            left_out: None,
        }
    }

    /// Whether the source's times have always been taken as UTC, so that any other zone would shift
    /// its new readings against its old ones.
    pub(crate) fn keeps_utc(&self) -> bool {
        self.zone_names.is_none() && self.options.zone.is_none()
    }

    /// Lets go of everything but that.
    pub(crate) fn forgotten(&self) -> Self {
        if self.keeps_utc() { Self { zone_names: None, ..Self::new() } } else { Self::new() }
    }

    pub(crate) fn to_settings(&self) -> Value {
        let mut settings = serde_json::json!(self);
        settings["options"] = self.options.to_map().into();
        settings
    }
}
