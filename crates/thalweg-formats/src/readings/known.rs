//! Matching a file's columns with the series that its source has.

use std::collections::{HashMap, HashSet};

use super::Context;
use crate::{
    Error,
    error::{Quoted, Result, listed},
    layout::words,
};

/// The columns that the source's series came from.
pub(super) struct Known<'a> {
    pub(super) names: HashSet<&'a str>,
    by_folded: HashMap<String, Vec<&'a str>>,
}

impl<'a> Known<'a> {
    pub(super) fn new(context: &Context<'a>, site_levels: usize) -> Self {
        let column = |series: &'a String| series.splitn(2 + site_levels, '/').nth(1 + site_levels);
        let names: HashSet<_> = context.known_series.iter().filter_map(column).collect();
        let mut by_folded: HashMap<_, Vec<_>> = HashMap::new();
        names.iter().for_each(|name| by_folded.entry(words::folded(name)).or_default().push(*name));
        Self { names, by_folded }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_folded.contains_key(&words::folded(name))
    }

    /// Gives each column the spelling that its series first had. Exact matches are served first.
    pub(super) fn respell(&self, chosen: &mut [(usize, String)]) -> Result<()> {
        let mut used = HashSet::new();
        if let Some((_, twice)) = chosen.iter().find(|(_, name)| !used.insert(name.clone())) {
            return Err(Error::Option(format!(
                "--value: two series would be named {}",
                Quoted(twice)
            )));
        }
        for (_, name) in chosen.iter_mut().filter(|(_, name)| !self.names.contains(&**name)) {
            let alike = self.by_folded.get(&words::folded(name)).into_iter().flatten();
            let mut free: Vec<_> = alike.filter(|known| !used.contains(**known)).collect();
            free.sort_unstable();
            match free[..] {
                [] => {}
                [known] => {
                    *name = (*known).to_owned();
                    used.insert(name.clone());
                }
                _ => {
                    let (name, free) = (Quoted(name), listed(free));
                    return Err(Error::File(format!(
                        "column {name} could be any of the series {free}; say which with --value \
                         COL=NAME"
                    )));
                }
            }
        }
        Ok(())
    }
}
