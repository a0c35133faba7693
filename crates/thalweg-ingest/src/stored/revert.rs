//! The pass that brings a source back to an earlier state.

use futures::TryStreamExt;
use thalweg_store::Store;

use super::records;
use crate::{
    Cause, Error, Pass, Payload, Query, Readings, Span, Status, StoreTarget, View, source_pattern,
};

pub(super) async fn pass(
    target: &StoreTarget<impl Store>,
    source: &str,
    to: u64,
) -> Result<Pass, Error> {
    let found = records::pass(&target.store, source, to).await?;
    if found.is_none_or(|record| record.status != Status::Applied) {
        return Err(Error::UnknownPass { of: source.to_owned(), pass: to });
    }
    let mut pass = Pass::whole(source, Span::ALL);
    pass.label = Some(format!("revert to pass {to}"));
    pass.cause = Cause::Revert;
    pass.settings = records::settings_replaced_after(&target.store, source, to).await?;
    for series in target.series(&source_pattern(source)?).await? {
        let versions = Query::new(&series.name).view(View::AsOf(to)).stream(target);
        let readings = versions.map_ok(|version| version.reading).try_collect().await?;
        pass.series.push(Payload::within(series.name, Span::ALL, readings));
    }
    Ok(pass)
}
