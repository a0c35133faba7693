use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use thalweg_ingest::{
    Amendment, ColumnPage, CorrectionRecord, Derivation, Error, Operation, Pass, PassRecord,
    Pattern, Query, Readings, Report, SeriesInfo, SourceInfo, StoreTarget, SubmitOptions, Target,
    VersionPage,
};
use thalweg_store::{Changes, Partitions, Store};

use crate::{
    recipe::{inputs_of, named_source},
    rejected,
    update::{self, KEY, TABLE},
};

/// Each round that is lost has let another process's update through.
const MAX_ROUNDS: usize = 100;

/// By derived source, the sources that it names as inputs.
type Graph = BTreeMap<String, Vec<String>>;

/// A [`StoreTarget`] that keeps derived sources right: after each write, and before its first read.
pub struct Deriving {
    store: Arc<dyn Store>,
    inner: StoreTarget<Arc<dyn Store>>,
    has_caught_up: AtomicBool,
}

impl Deriving {
    /// A target on `store`. Any number of them, in any process, may share one.
    pub fn new(store: impl Store + 'static) -> Self {
        let store: Arc<dyn Store> = Arc::new(store);
        Self {
            inner: StoreTarget::new(store.clone()),
            store,
            has_caught_up: AtomicBool::new(false),
        }
    }

    /// Brings every derived source up to date, inputs first, and gives a warning for each that is behind all
    /// the same. One that fails holds up no other.
    pub async fn catch_up(&self) -> Vec<String> {
        self.has_caught_up.store(true, Ordering::Relaxed);
        let mut waiting = match self.graph().await {
            Ok(graph) => graph,
            Err(error) => return vec![format!("derived sources may be behind: {error}")],
        };
        let mut warnings = Vec::new();
        while let Some(name) = next_of(&waiting) {
            waiting.remove(&name);
            if let Err(error) = self.update(&name).await {
                warnings.push(format!("derived source {name:?} is behind: {error}"));
            }
        }
        // Two that were added at once may each have missed the other.
        warnings.extend(
            waiting.keys().map(|name| format!("derived source {name:?} depends on a circle")),
        );
        warnings
    }

    async fn update(&self, name: &str) -> Result<Option<Report>, Error> {
        for _ in 1..MAX_ROUNDS {
            match update::update(&*self.store, &self.inner, name).await {
                Err(Error::Overtaken { .. } | Error::Renamed { .. }) => {}
                outcome => return outcome,
            }
        }
        update::update(&*self.store, &self.inner, name).await
    }

    async fn graph(&self) -> Result<Graph, Error> {
        let mut graph = Graph::new();
        for partition in self.store.partitions(Partitions::new(TABLE, Pattern::all())).await? {
            let found = self.inner.sources(&Pattern::exact(&partition.scope)?).await?.pop();
            if let Some(derivation) = found.and_then(|source| source.derivation) {
                graph.insert(partition.scope, named_inputs(&derivation).unwrap_or_default());
            }
        }
        Ok(graph)
    }

    async fn before_reading(&self) {
        if !self.has_caught_up.load(Ordering::Relaxed) {
            self.catch_up().await.iter().for_each(|warning| tracing::warn!("{warning}"));
        }
    }

    async fn after_writing(&self, mut report: Report) -> Report {
        if !report.dry_run {
            let warnings = self.catch_up().await;
            // They tell of other sources, which the sender may have no right to read.
            warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            if !warnings.is_empty() && !report.withheld {
                report
                    .warnings
                    .push("a derived source is behind; the log says which, and why".to_owned());
            }
        }
        report
    }

    async fn derive(
        &self,
        amendment: &Amendment,
        derivation: &Derivation,
        options: &SubmitOptions,
    ) -> Result<Report, Error> {
        let name = &amendment.source;
        let mut graph = self.graph().await?;
        graph.insert(name.clone(), named_inputs(derivation)?);
        while let Some(free) = next_of(&graph) {
            graph.remove(&free);
        }
        if graph.contains_key(name) {
            let all: Vec<_> = graph.into_keys().collect();
            return Err(rejected(format!("that would make a circle, through: {}", all.join(", "))));
        }
        let mut missing = Vec::new();
        for input in inputs_of(derivation)? {
            if update::matching(&self.inner, &input).await?.is_empty() {
                missing.push(format!("no series matches {input} yet"));
            }
        }

        // With nothing seen, all is worked out afresh. This also puts the source on the list of derived ones.
        let mut unseen = Changes::new(TABLE, name)?;
        unseen.delete(KEY)?;
        let mut options = options.clone();
        options.checkpoint = Some(unseen);
        let mut report = self.inner.amend(amendment, &options).await?;
        if !report.dry_run {
            report =
                self.update(name).await?.filter(|first| first.pass.is_some()).unwrap_or(report);
        }
        report.warnings.extend(missing);
        Ok(report)
    }
}

fn named_inputs(derivation: &Derivation) -> Result<Vec<String>, Error> {
    Ok(inputs_of(derivation)?.iter().filter_map(named_source).map(str::to_owned).collect())
}

/// One that depends on none of the others.
fn next_of(graph: &Graph) -> Option<String> {
    let is_free = |inputs: &[String]| !inputs.iter().any(|input| graph.contains_key(input));
    graph.iter().find(|(_, inputs)| is_free(inputs)).map(|(name, _)| name.clone())
}

impl fmt::Debug for Deriving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deriving").finish_non_exhaustive()
    }
}

#[async_trait]
impl Readings for Deriving {
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        self.before_reading().await;
        self.inner.series(pattern).await
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        self.before_reading().await;
        self.inner.readings(query).await
    }

    async fn columns(&self, query: &Query) -> Result<ColumnPage, Error> {
        self.before_reading().await;
        self.inner.columns(query).await
    }
}

#[async_trait]
impl Target for Deriving {
    async fn submit_with(&self, pass: &Pass, options: &SubmitOptions) -> Result<Report, Error> {
        Ok(self.after_writing(self.inner.submit_with(pass, options).await?).await)
    }

    async fn amend(&self, amendment: &Amendment, options: &SubmitOptions) -> Result<Report, Error> {
        let report = match &amendment.operation {
            Operation::Derive(derivation) => self.derive(amendment, derivation, options).await?,
            _ => self.inner.amend(amendment, options).await?,
        };
        Ok(self.after_writing(report).await)
    }

    async fn sources(&self, pattern: &Pattern) -> Result<Vec<SourceInfo>, Error> {
        self.before_reading().await;
        self.inner.sources(pattern).await
    }

    async fn passes(
        &self,
        source: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<PassRecord>, Error> {
        self.inner.passes(source, after, limit).await
    }

    async fn corrections(&self, source: &str) -> Result<Vec<CorrectionRecord>, Error> {
        self.inner.corrections(source).await
    }
}
