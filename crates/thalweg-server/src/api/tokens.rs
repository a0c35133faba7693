//! Making and revoking tokens.

use thalweg_api::{
    Action, Code, Grant, NewToken, Problem, Token, Tokens,
    body::{List, TokenQuery, TokenRequest},
};
use thalweg_wire::limits::MAX_GRANTS;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    StoreTokens,
    access::Caller,
    http::{Answer, Failure, Incoming, NoQuery, Query, done},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_tokens, create_token, set_grants, revoke_token))
}

fn tokens(caller: &Caller) -> Result<StoreTokens, Failure> {
    caller.needs_admin()?;
    Ok(StoreTokens::new(caller.app.store.clone()))
}

/// List tokens, without their secrets
///
/// Needs `admin:*`.
#[utoipa::path(get, path = "/v1/tokens", tag = "access", responses((status = OK, body = Vec<Token>)))]
async fn list_tokens(caller: Caller, _: NoQuery) -> Answer {
    caller.json(&tokens(&caller)?.tokens().await?)
}

/// Make a token
///
/// Needs `admin:*`.
#[utoipa::path(post, path = "/v1/tokens", tag = "access", request_body = TokenRequest, responses((status = OK, body = NewToken)))]
async fn create_token(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    let tokens = tokens(&caller)?;
    let TokenRequest { station, grants } = body.json().await?;
    let is_admin = |grant: &Grant| grant.allows(Action::Admin) && grant.pattern().is_all();
    if caller.station.is_none() && !grants.iter().any(is_admin) {
        let detail = "the first token ends access without one, so when it is made through the server it must have the grant `admin`";
        return Err(Problem::new(Code::Invalid, detail).into());
    }
    caller.json(&tokens.create(&station, grants).await?)
}

/// Replace a token's grants
///
/// Needs `admin:*`.
#[utoipa::path(put, path = "/v1/tokens", tag = "access", params(TokenQuery), request_body = Vec<String>, responses((status = NO_CONTENT)))]
async fn set_grants(
    caller: Caller,
    Query(TokenQuery { id }): Query<TokenQuery>,
    body: Incoming,
) -> Answer {
    let tokens = tokens(&caller)?;
    let List::<Grant, MAX_GRANTS>(grants) = body.json().await?;
    tokens.set_grants(&id, grants).await?;
    caller.app.token_cache.poll().await;
    done()
}

/// Revoke a token
///
/// Needs `admin:*`.
#[utoipa::path(delete, path = "/v1/tokens", tag = "access", params(TokenQuery), responses((status = NO_CONTENT)))]
async fn revoke_token(caller: Caller, Query(TokenQuery { id }): Query<TokenQuery>) -> Answer {
    tokens(&caller)?.revoke(&id).await?;
    caller.app.token_cache.poll().await;
    done()
}
