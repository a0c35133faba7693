use thalweg_wire::rows::Packed;

/// Keys and JSON values, end to end so that a million rows are not a million allocations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    text: String,
    lengths: Vec<(u32, u32)>,
}

impl Rows {
    /// Adds a row at the end, unchecked. This is how an engine fills a page.
    #[inline]
    pub fn push(&mut self, key: &str, value: &str) {
        self.text.push_str(key);
        self.text.push_str(value);
        self.lengths.push((key.len() as u32, value.len() as u32));
    }

    /// Each key and its value, as compact JSON.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        let mut rest = self.text.as_str();
        self.lengths.iter().map(move |&(key, value)| {
            let (row, left) = rest.split_at(key as usize + value as usize);
            rest = left;
            row.split_at(key as usize)
        })
    }

    /// For engines: the same, with `None` for an empty value, which stands for a delete.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        self.iter().map(|(key, value)| (key, Some(value).filter(|json| !json.is_empty())))
    }

    /// For engines: the text of rows that were packed in this process.
    #[doc(hidden)]
    pub fn of_packed(packed: &Packed) -> Self {
        let (readings, mut rows) =
            (packed.unpack().expect("they were just packed"), Self::default());
        readings.spell(0..readings.len(), |key, value| {
            rows.push(key, value);
            true
        });
        rows
    }

    /// The last key and its value.
    pub fn last(&self) -> Option<(&str, &str)> {
        let &(key, value) = self.lengths.last()?;
        Some(self.text[self.text.len() - key as usize - value as usize..].split_at(key as usize))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    /// The bytes of all keys and values.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }
}
