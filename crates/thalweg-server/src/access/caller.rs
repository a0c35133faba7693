use std::{sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{header, request::Parts},
};
use thalweg_api::{Action, Code, Grant, Problem, body::MAX_WAIT};
use thalweg_bus::Connection;
use thalweg_ingest::{source_of, source_pattern};
use thalweg_store::Revision;
use thalweg_wire::{Pattern, RESERVED_PREFIX, check_name};
use tokio::{runtime::Handle, time::sleep};

use super::origin;
use crate::{
    Server,
    app::App,
    budget::{Charge, Holder},
    http::Failure,
};

/// Whoever made a request, with the grants that they had when it came.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) app: Arc<App>,
    /// There is none until the store has tokens.
    pub(crate) station: Option<String>,
    pub(crate) grants: Vec<Grant>,
    pub(crate) holder: Holder,
    secret: Option<String>,
    revision: Revision,
    /// The request's place in the token's share, which lasts until the last clone is dropped.
    place: Option<Arc<Charge>>,
}

impl FromRequestParts<Server> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, server: &Server) -> Result<Self, Failure> {
        // Another scheme is for a proxy in front, and says nothing here.
        let secret = request.headers.get(header::AUTHORIZATION).and_then(|value| {
            let (scheme, secret) = value.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim().to_owned())
        });
        let mut caller = Self::identify(server.app.clone(), secret).await?;
        if caller.secret.is_none() && !origin::is_local(request) {
            let detail = "this store has no token yet, so it serves only its own machine, and not \
                          through a proxy; `thalweg token create` makes one";
            return Err(Problem::new(Code::Unauthorized, detail).into());
        }
        // The listener bounds admins, who need only be counted.
        let requests = &server.app.requests;
        let place = match &caller.holder {
            admin @ Holder::Admin => requests.charge(admin, 1),
            token => requests.take_one(token).ok_or_else(|| {
                Problem::new(Code::Busy, "this token has its share of requests under way")
            })?,
        };
        caller.place = Some(Arc::new(place));
        // For the body, which is taken out of the request later.
        request.extensions.insert(caller.holder.clone());
        Ok(caller)
    }
}

impl Caller {
    async fn identify(app: Arc<App>, secret: Option<String>) -> Result<Self, Problem> {
        let tokens = app.token_cache.current().await?;
        let token = match &secret {
            Some(secret) => Some(tokens.find(secret)?),
            None if tokens.is_open() => None,
            None => {
                let detail =
                    "this needs a token: send it as `Authorization: Bearer`, or set THALWEG_TOKEN";
                return Err(Problem::new(Code::Unauthorized, detail));
            }
        };
        let everything = || vec![Grant::new(Action::Admin, Pattern::all())];
        let mut caller = Self {
            app,
            station: token.map(|token| token.station.clone()),
            grants: token.map_or_else(everything, |token| token.grants.clone()),
            holder: Holder::Admin,
            secret,
            revision: tokens.revision,
            place: None,
        };
        if let Some(token) = token
            && !caller.may_all(Action::Admin, &Pattern::all())
        {
            caller.holder = Holder::Token(token.id.as_str().into());
        }
        Ok(caller)
    }

    /// The same caller, with the grants that they have now.
    pub(crate) async fn again(&self) -> Result<Self, Problem> {
        let now = Self::identify(self.app.clone(), self.secret.clone()).await?;
        Ok(Self { place: self.place.clone(), ..now })
    }

    /// A place for an open stream or a wait.
    pub(crate) fn wait_permit(&self) -> Result<Charge, Problem> {
        if self.app.stopping.is_cancelled() {
            return Err(Problem::new(Code::Busy, "the server is stopping"));
        }
        let full = "too many clients are following or waiting, in all or with this token; \
                    max_connections allows more";
        self.app.waits.take_one(&self.holder).ok_or_else(|| Problem::new(Code::Busy, full))
    }

    /// Room in their share for an answer of up to `wanted` bytes.
    pub(crate) fn page(&self, wanted: usize) -> Charge {
        self.app.outbound.page(&self.holder, wanted)
    }

    /// Runs a pass in their turn and on a thread of its own, to its end even if they hang up.
    pub(crate) async fn run_pass<T: Send + 'static>(
        &self,
        body_bytes: usize,
        work: impl AsyncFnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let turn = self.app.turns.take(&self.holder, body_bytes).await?;
        let caller = self.clone();
        let runtime = Handle::current();
        let running = self.app.at_work.spawn_blocking(move || {
            let _turn = turn;
            runtime.block_on(work(&caller))
        });
        running.await.map_err(|error| Problem::new(Code::Internal, error))?
    }

    pub(crate) async fn tokens_changed(&self) {
        self.app.token_cache.changed_from(self.revision).await;
    }

    /// Waits for `news`, but not past the time given, a change to the tokens, or a stop.
    pub(crate) async fn wait_for<T>(
        &self,
        news: impl Future<Output = T>,
        wait_ms: Option<u64>,
    ) -> Result<Option<T>, Problem> {
        let _permit = self.wait_permit()?;
        Ok(tokio::select! {
            biased;
            news = news => Some(news),
            () = sleep(wait_ms.map_or(MAX_WAIT, Duration::from_millis).min(MAX_WAIT)) => None,
            () = self.tokens_changed() => None,
            () = self.app.stopping.cancelled() => None,
        })
    }

    /// Each station has idempotency keys of its own, so that one cannot swallow another's writes.
    pub(crate) fn own_key(&self, key: String) -> Result<String, Problem> {
        check_name("idempotency key", &key)?;
        let of_station = |station| blake3::hash(format!("{station}\0{key}").as_bytes()).to_string();
        Ok(self.station.as_ref().map(of_station).unwrap_or(key))
    }

    /// A connection to the bus under their station's name.
    pub(crate) fn connect(&self) -> Result<Connection, Problem> {
        Ok(self
            .station
            .iter()
            .try_fold(self.app.bus.connect(), |bus, name| bus.with_station(name))?)
    }

    /// The patterns on which they may do any of `actions`.
    pub(crate) fn patterns<'a>(
        &'a self,
        actions: &'a [Action],
    ) -> impl Iterator<Item = &'a Pattern> {
        let is_wanted = |grant: &&Grant| actions.iter().any(|action| grant.allows(*action));
        self.grants.iter().filter(is_wanted).map(Grant::pattern)
    }

    pub(crate) fn may(&self, actions: &[Action], name: &str) -> bool {
        self.patterns(actions).any(|pattern| pattern.matches(name))
    }

    pub(crate) fn may_all(&self, action: Action, names: &Pattern) -> bool {
        self.patterns(&[action]).any(|pattern| pattern.covers(names))
    }

    /// Whether they may read every series of a source.
    pub(crate) fn reads_source(&self, source: &str) -> bool {
        source_pattern(source).is_ok_and(|series| self.may_all(Action::Read, &series))
    }

    /// Whether they are shown how a source's passes compare with what is stored. Whoever decides on a
    /// refusal must see the values that it would change.
    pub(crate) fn sees_reports(&self, source: &str) -> bool {
        self.reads_source(source) || self.may(&[Action::Approve], source)
    }

    pub(crate) fn may_correct(&self, series: &str) -> bool {
        self.may(&[Action::Correct], series) || self.may(&[Action::Correct], source_of(series))
    }

    /// Whether they may correct any series that a source could have.
    pub(crate) fn corrects_some(&self, source: &str) -> bool {
        let start = format!("{source}/");
        self.patterns(&[Action::Correct]).any(|own| {
            own.matches(source)
                || own.stem().starts_with(&start)
                || !own.is_exact() && start.starts_with(own.stem())
        })
    }

    pub(crate) fn needs_reports(&self, source: &str) -> Result<(), Problem> {
        if self.sees_reports(source) {
            return Ok(());
        }
        self.needs_all(Action::Read, &source_pattern(source)?)
    }

    /// Change events hold the rows of every scope, so they are only for those who may sync all.
    pub(crate) fn sees_reserved(&self) -> bool {
        self.may_all(Action::Sync, &Pattern::all())
    }

    /// Needs one of `actions` on this name.
    pub(crate) fn needs(&self, actions: &[Action], name: &str) -> Result<(), Problem> {
        self.ensure(self.may(actions, name), actions, name)
    }

    /// Needs `action` on all that `names` matches.
    pub(crate) fn needs_all(&self, action: Action, names: &Pattern) -> Result<(), Problem> {
        self.ensure(self.may_all(action, names), &[action], names.as_str())
    }

    /// Needs one of `actions` on anything at all.
    pub(crate) fn needs_some(&self, actions: &[Action]) -> Result<(), Problem> {
        self.ensure(self.patterns(actions).next().is_some(), actions, "")
    }

    pub(crate) fn needs_admin(&self) -> Result<(), Problem> {
        self.needs_all(Action::Admin, &Pattern::all())
    }

    /// Needs to read these streams, or at least those of them that are not reserved.
    pub(crate) fn needs_streams(&self, streams: &Pattern) -> Result<(), Problem> {
        self.needs_all(Action::Read, streams)?;
        if streams.stem().starts_with(RESERVED_PREFIX) {
            self.needs_all(Action::Sync, &Pattern::all())?;
        }
        Ok(())
    }

    fn ensure(&self, is_allowed: bool, actions: &[Action], name: &str) -> Result<(), Problem> {
        if is_allowed {
            return Ok(());
        }
        let name = &name[..name.floor_char_boundary(thalweg_wire::limits::MAX_NAME_BYTES)];
        let grant = |action: &Action| {
            if name.is_empty() { action.to_string() } else { format!("{action}:{name}") }
        };
        let needed: Vec<_> = actions.iter().map(grant).collect();
        let held: Vec<_> = self.grants.iter().map(Grant::to_string).collect();
        let held = if held.is_empty() { "none".to_owned() } else { held.join(", ") };
        let detail =
            format!("this needs the grant {}, and the token has {held}", needed.join(" or "));
        Err(Problem::new(Code::Forbidden, detail))
    }
}
