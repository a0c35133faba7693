//! What the suites' macros expand to.

use std::{fmt::Debug, time::Duration};

use proptest::{
    strategy::Strategy,
    test_runner::{Config, TestRunner},
};

use crate::{Engine, TestClock};

/// Only turns a hang into a failure. No rule depends on how long anything takes.
const PATIENCE: Duration = Duration::from_secs(120);

/// Fresh storage, a handle on it, and its clock.
#[derive(Debug)]
pub struct Rig<E: Engine> {
    pub(crate) handle: E::Handle,
    pub(crate) engine: E,
    pub(crate) clock: TestClock,
}

/// Runs one rule on fresh storage.
pub fn rule<E: Engine>(rule: impl AsyncFnOnce(Rig<E>)) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.unwrap().block_on(async {
        let clock = TestClock::default();
        let engine = E::create(clock.clone()).await;
        let rig = Rig { handle: engine.open().await, engine, clock };
        tokio::time::timeout(PATIENCE, rule(rig)).await.expect("the engine hangs");
    });
}

/// Runs `check` on fresh storage for each of many inputs, and shrinks one that fails.
pub(crate) fn property<E: Engine, T: Debug>(
    inputs: impl Strategy<Value = T>,
    check: impl AsyncFn(Rig<E>, T),
) {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok());
    let config =
        Config { cases: cases.unwrap_or(E::CASES), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        rule(async |rig| check(rig, input).await);
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}

/// Makes a module of tests: one for each rule, and one for the model. Each has `attributes`.
#[macro_export]
macro_rules! suite {
    ($suite:ident, $engine:ty, $attributes:meta, [$($rule:ident),* $(,)?]) => {
        mod $suite {
            #[allow(unused_imports)]
            use super::*;

            $(
                #[$attributes]
                fn $rule() {
                    $crate::run::rule::<$engine>($crate::$suite::rules::$rule::<$engine>);
                }
            )*

            #[$attributes]
            fn any_operations_agree_with_the_model() {
                $crate::$suite::model::check::<$engine>();
            }
        }
    };
}
