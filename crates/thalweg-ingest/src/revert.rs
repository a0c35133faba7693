use futures::TryStreamExt;

use crate::{Error, Pass, Payload, Query, Span, Status, Target, View, source_pattern};

/// Makes the pass that would bring `source` back to its state just after the pass numbered `to`.
///
/// Submit it like any other: it gets a new number, erases no history, and faces the guards.
pub async fn revert(target: &(impl Target + ?Sized), source: &str, to: u64) -> Result<Pass, Error> {
    let found = target.passes(source, to.saturating_sub(1), 1).await?;
    if !found.iter().any(|record| record.pass == to && record.status == Status::Applied) {
        return Err(Error::UnknownPass { of: source.to_owned(), pass: to });
    }
    let mut pass = Pass::whole(source, Span::ALL);
    pass.label = Some(format!("revert to pass {to}"));
    for series in target.series(&source_pattern(source)?).await? {
        let versions = Query::new(&series.name).view(View::AsOf(to)).stream(target);
        let readings = versions.map_ok(|version| version.reading).try_collect().await?;
        pass.series.push(Payload::within(series.name, Span::ALL, readings));
    }
    Ok(pass)
}
