//! Readers whose places are stored.

use thalweg_api::{
    Action,
    body::{Matching, Named},
};
use thalweg_log::{ConsumerChange, ConsumerInfo, Error, LogExt, engine::ConsumerRecord};
use thalweg_wire::RESERVED_PREFIX;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Incoming, Query, done},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(consumers, update_consumer)).routes(routes!(places))
}

/// List consumers by name, with their lag
///
/// Needs `read`.
#[utoipa::path(get, path = "/v1/consumers", tag = "log", params(Matching), responses((status = OK, body = Vec<ConsumerInfo>)))]
async fn consumers(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let mut consumers = caller.app.store.consumers(&pattern).await?;
    consumers.retain(|consumer| caller.needs_streams(&consumer.pattern).is_ok());
    caller.json(&consumers)
}

/// List consumers by name, without counting their lag
///
/// Needs `read`.
#[utoipa::path(get, path = "/v1/consumers/places", tag = "log", params(Matching), responses((status = OK, body = Vec<ConsumerRecord>)))]
async fn places(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let mut consumers = caller.app.store.consumer_records(&pattern).await?;
    consumers.retain(|consumer| caller.needs_streams(&consumer.pattern).is_ok());
    caller.json(&consumers)
}

/// Create, move, hold, pin or remove a consumer
///
/// Needs `read` on the consumer's pattern. Pinning needs `admin` on it, as does any change to a
/// pinned consumer but one that a reader makes. A route's consumer needs `admin:*`.
#[utoipa::path(
    post, path = "/v1/consumers", tag = "log", params(Named), request_body = ConsumerChange,
    responses((status = NO_CONTENT))
)]
async fn update_consumer(
    caller: Caller,
    Query(Named { name }): Query<Named>,
    body: Incoming,
) -> Answer {
    caller.needs_some(&[Action::Read])?;
    if name.starts_with(RESERVED_PREFIX) {
        caller.needs_admin()?;
    }
    let (store, change) = (&caller.app.store, body.json::<ConsumerChange>().await?);
    let concerned = match &change {
        ConsumerChange::Create { pattern, pinned, .. } => Some((pattern.clone(), *pinned)),
        _ => match store.consumer_record(&name).await {
            Ok(ConsumerRecord { pattern, pinned, .. }) => Some(match change {
                ConsumerChange::Commit(_)
                | ConsumerChange::Advance { .. }
                | ConsumerChange::Hold { .. }
                | ConsumerChange::Release { .. } => (pattern, false),
                _ => (pattern, pinned || change == ConsumerChange::Pin(true)),
            }),
            Err(Error::UnknownConsumer { .. }) if change == ConsumerChange::Remove => None,
            Err(error) => return Err(error.into()),
        },
    };
    if let Some((streams, touches_pin)) = concerned {
        caller.needs_streams(&streams)?;
        if touches_pin {
            caller.needs_all(Action::Admin, &streams)?;
        }
        match change {
            ConsumerChange::Create { pattern, start, pinned } => {
                store.create_consumer(&name, pattern, start, pinned).await?;
            }
            change => store.update_consumer(&name, change).await?,
        }
    }
    done()
}
