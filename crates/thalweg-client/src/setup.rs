//! Routes and tokens.

use async_trait::async_trait;
use reqwest::Method;
use thalweg_api::{
    Grant, NewToken, Problem, Token, Tokens,
    body::{
        HeldQuery, HeldUnitQuery, Matching, Named, NewRoute, RouteQuery, RuleQuery, TokenQuery,
        TokenRequest,
    },
};
use thalweg_log::{Pattern, Start};
use thalweg_routes::{Error, HeldUnit, Route, Routes, Rule};

use crate::Client;

#[async_trait]
impl Routes for Client {
    async fn routes(&self) -> Result<Vec<Route>, Error> {
        Ok(self.get("routes", &()).json().await?)
    }

    async fn add(&self, route: Route, start: Start) -> Result<(), Error> {
        let Route { name, pattern, feed, rules, schedule, .. } = route;
        let route = NewRoute { name, pattern, feed, rules, start, schedule };
        Ok(self.post("routes", &()).body(&route).repeatable().done().await?)
    }

    async fn remove(&self, name: &str) -> Result<(), Error> {
        Ok(self.call(Method::DELETE, "routes", &Named { name: name.to_owned() }).done().await?)
    }

    async fn add_rule(&self, route: &str, rule: Rule) -> Result<(), Error> {
        Ok(self
            .post("rules", &RouteQuery { route: route.to_owned() })
            .body(&rule)
            .repeatable()
            .done()
            .await?)
    }

    async fn remove_rule(&self, route: &str, rule: &str) -> Result<(), Error> {
        let query = RuleQuery { route: route.to_owned(), name: rule.to_owned() };
        Ok(self.call(Method::DELETE, "rules", &query).done().await?)
    }

    async fn catch_up(&self, feeds: &Pattern) -> Result<(), Error> {
        Ok(self
            .post("routes/catch-up", &Matching { pattern: feeds.clone() })
            .repeatable()
            .done()
            .await?)
    }

    async fn holders(&self) -> Result<Vec<String>, Error> {
        Ok(self.get("held/routes", &()).json().await?)
    }

    async fn held(&self, route: &str, after: i64) -> Result<Vec<HeldUnit>, Error> {
        Ok(self
            .get("held", &HeldQuery { route: route.to_owned(), after: Some(after) })
            .json()
            .await?)
    }

    async fn release(&self, route: &str, offset: i64) -> Result<(), Error> {
        Ok(self
            .post("held/release", &HeldUnitQuery { route: route.to_owned(), offset })
            .done()
            .await?)
    }

    async fn drop_held(&self, route: &str, offset: i64) -> Result<(), Error> {
        Ok(self
            .call(Method::DELETE, "held", &HeldUnitQuery { route: route.to_owned(), offset })
            .done()
            .await?)
    }
}

#[async_trait]
impl Tokens for Client {
    async fn tokens(&self) -> Result<Vec<Token>, Problem> {
        self.get("tokens", &()).json().await
    }

    async fn create(&self, station: &str, grants: Vec<Grant>) -> Result<NewToken, Problem> {
        self.post("tokens", &())
            .body(&TokenRequest { station: station.to_owned(), grants })
            .json()
            .await
    }

    async fn set_grants(&self, id: &str, grants: Vec<Grant>) -> Result<(), Problem> {
        let call = self.call(Method::PUT, "tokens", &TokenQuery { id: id.to_owned() });
        call.body(&grants).repeatable().done().await
    }

    async fn revoke(&self, id: &str) -> Result<(), Problem> {
        self.call(Method::DELETE, "tokens", &TokenQuery { id: id.to_owned() })
            .repeatable()
            .done()
            .await
    }
}
