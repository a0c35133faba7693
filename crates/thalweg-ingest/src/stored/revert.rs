//! Bringing a source back to an earlier state.

use super::{
    objections, read, records,
    rereading::Reread,
    submit::{self, Origin, Planned},
    transaction::Transaction,
    undo::applied,
};
use crate::{
    Cause, Error, Payload, Query, Report, Span, Status, SubmitOptions, View, undoing::Undoing,
};

/// Sends again all that the source had said by the pass numbered `to`.
pub(super) async fn revert(
    tx: &mut Transaction<'_>,
    to: u64,
    options: &SubmitOptions,
) -> Result<Report, Error> {
    applied(tx, to).await?;
    let mut pass = tx.pass_of_a_person(Cause::Revert, format!("revert to pass {to}"));
    pass.window = Some(Span::ALL);
    pass.settings = records::settings_replaced_after(tx.store, &tx.name, to).await?;
    for series in tx.series_names() {
        let mut query = Query::new(&series).view(View::AsOf(to)).raw();
        let mut readings = Vec::new();
        loop {
            let page = read::page(tx.store, &query).await?;
            readings.extend(page.versions.into_iter().map(|version| version.reading));
            query.after = page.next;
            if query.after.is_none() {
                break;
            }
        }
        pass.series.push(Payload::within(series, Span::ALL, readings));
    }
    let SubmitOptions { dry_run, guards_revert, .. } = *options;
    let options = SubmitOptions { dry_run, guards_revert, ..SubmitOptions::default() };
    submit::submit(tx, &pass, &options, Origin::Revert(to)).await
}

/// Applies a revert, which takes back every pass since `to`. One that the guards stop leaves no refusal,
/// since it has no content of its own to lose.
pub(super) async fn finish(
    tx: &mut Transaction<'_>,
    planned: Planned<'_>,
    options: &SubmitOptions,
    to: u64,
) -> Result<Report, Error> {
    let mut reasons = objections::to(tx, &planned, &Reread::No).await?.reasons;
    let mut report = planned.report(tx);
    if options.guards_revert && !reasons.is_empty() {
        reasons.push("a revert that loses so much needs the grant approve".into());
        return Ok(Report { status: Status::Refused, reasons, ..report });
    }
    let pass = tx.number();
    if report.status == Status::Applied && to >= tx.source.settled {
        tx.add_undoing(Undoing { pass, takes_back: vec![to + 1..=pass - 1], has_content: false })?;
    } else if report.status == Status::Applied {
        // The passes beneath are pruned, so what it writes must count by itself, and for good.
        tx.source.settled = pass;
    }
    submit::apply(tx, planned, options, &mut report, reasons).await?;
    Ok(report)
}
