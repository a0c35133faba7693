//! A worker and its routes, as a program runs them.

use std::future::pending;

use thalweg::{
    feed::{Delivery, FeedSection, Pipeline, PipelineError},
    log::{LogExt, Start},
    routes::{Error, Route},
};

#[tokio::test]
async fn a_worker_goes_on_until_its_handlers_publish_nothing_more_for_a_route_to_copy() {
    let database = thalweg::open("memory://").await.unwrap();
    let route = Route::new("down", "countdown".parse().unwrap(), "jobs");
    database.routes().add(route, Start::BEGINNING).await.unwrap();
    let log = database.log();
    log.publish("countdown", &3).await.unwrap();

    let pipeline = Pipeline::new("count", FeedSection::new("memory"), move |delivery: Delivery| {
        let log = log.clone();
        async move {
            let number: u32 = serde_json::from_slice(&delivery.unit.body)?;
            if number > 0 {
                log.publish("countdown", &(number - 1)).await?;
            }
            Ok(())
        }
    });
    let worker = database.worker("jobs").unwrap();
    let working = async move {
        worker.run(pipeline.until_empty(), pending(), |error| panic!("{error}")).await
    };
    let summary = tokio::spawn(working).await.unwrap().unwrap();
    assert_eq!((summary.done, summary.failed), (4, 0));
}

#[tokio::test]
async fn a_wrong_setting_is_refused_even_if_the_feed_is_empty() {
    let worker = thalweg::open("memory://").await.unwrap().worker("jobs").unwrap().until_empty();
    let pipeline = Pipeline::new("idle", FeedSection::new("sqlite"), |_| async { Ok(()) });
    let error = worker.run(pipeline, pending(), drop).await.unwrap_err();
    assert!(
        matches!(error, Error::Pipeline(PipelineError::Setting(wrong)) if wrong.setting == "backend")
    );
}
