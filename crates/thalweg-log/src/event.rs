use std::borrow::Cow;

use serde::Serialize;
use thalweg_wire::json;

use crate::Error;

/// An event on its way into the log. It borrows what it can.
///
/// ```
/// # use thalweg_log::Event;
/// let shipped = Event::new("shipments", &["crate", "barrel"])?.with_key("order-7").with_parent(41);
/// let relayed = Event::from_json("orders", r#"{ "total": 12.50 }"#)?;
/// # Ok::<(), thalweg_log::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event<'a> {
    pub(crate) stream: Cow<'a, str>,
    pub(crate) key: Option<Cow<'a, str>>,
    pub(crate) parent: Option<i64>,
    pub(crate) payload: Cow<'a, str>,
}

impl<'a> Event<'a> {
    /// An event whose payload is `value` as JSON.
    pub fn new<T: Serialize + ?Sized>(
        stream: impl Into<Cow<'a, str>>,
        value: &T,
    ) -> Result<Self, Error> {
        let payload = json::PAYLOAD.encode(value, &mut Vec::with_capacity(256))?.into_owned();
        Ok(Self { stream: stream.into(), key: None, parent: None, payload: payload.into() })
    }

    /// An event whose payload is already JSON. It is validated, and loses only the whitespace
    /// outside its strings.
    pub fn from_json(
        stream: impl Into<Cow<'a, str>>,
        json: &'a (impl AsRef<[u8]> + ?Sized),
    ) -> Result<Self, Error> {
        let payload = json::PAYLOAD.validate(json.as_ref())?;
        Ok(Self { stream: stream.into(), key: None, parent: None, payload })
    }

    /// Gives it a key, which the log carries and otherwise ignores.
    #[must_use]
    pub fn with_key(mut self, key: impl Into<Cow<'a, str>>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Names the offset of the event that caused it.
    #[must_use]
    pub fn with_parent(mut self, offset: i64) -> Self {
        self.parent = Some(offset);
        self
    }
}
