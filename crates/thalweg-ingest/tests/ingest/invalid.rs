use crate::*;

async fn error(spoil: impl FnOnce(&mut Pass)) -> String {
    let (target, _) = target();
    let mut pass = stage(hours(0, 2), [(0, 1.0), (1, 1.0)]);
    spoil(&mut pass);
    let error = target.submit(&pass).await.unwrap_err().to_string();
    assert_eq!(target.sources(&Pattern::all()).await.unwrap(), []);
    assert_eq!(stamp(&mut pass).unwrap_err().to_string(), error);
    error
}

fn window(pass: &mut Pass) -> &mut SourceWindow {
    pass.series[0].window.as_mut().unwrap()
}

#[tokio::test]
async fn each_fault_is_named_and_stores_nothing() {
    let extra = |reading| move |pass: &mut Pass| pass.series[0].readings.push(reading);
    let many = |pass: &mut Pass| pass.series.resize(100_001, pass.series[0].clone());
    for (error, cause) in [
        (error(|pass| window(pass).to = hour(0)).await, "is empty"),
        (error(|pass| pass.window = Some(hours(2, 1))).await, "is empty"),
        (error(extra(Reading::new(hour(2), 1.0))).await, "02:00:00Z, outside the window"),
        (error(extra(Reading::new(Span::ALL.to, 1.0))).await, "years 1 to 9999"),
        (error(extra(Reading::new(hour(0), f64::NAN))).await, "NaN"),
        (error(extra(Reading::new(hour(0), f64::INFINITY))).await, "must be finite"),
        (error(extra(Reading::new(hour(0), 2.0))).await, "two different readings"),
        (error(extra(Reading::new(hour(0), 1.0).with_qualifier("P"))).await, "two different"),
        (error(extra(Reading::new(hour(0), 1.0).with_qualifier(""))).await, "invalid qualifier"),
        (error(|pass| window(pass).source_rows_read = 1).await, "2 instants, from only 1"),
        (error(|pass| pass.source = "a/b".into()).await, "invalid source name"),
        (error(|pass| pass.source = "wei".into()).await, "is not of source"),
        (error(|pass| pass.series.push(pass.series[0].clone())).await, "twice"),
        (error(|pass| pass.tolerance = f64::NAN).await, "tolerance"),
        (error(many).await, "limit of 100000 series"),
    ] {
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn exact_repeats_and_replicates_need_no_rows_of_their_own() {
    let mut pass = stage(hours(0, 2), [(0, 1.0), (0, 1.0), (0, 3.0)]);
    pass.series[0].readings.edit(|all| all[2].replicate = 1);
    window(&mut pass).source_rows_read = 1;
    assert_eq!(target().0.submit(&pass).await.unwrap().counts.new, 2);
}
