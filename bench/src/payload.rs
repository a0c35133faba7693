//! The events and units that every contender is given. They are the same from run to run.

use std::sync::LazyLock;

pub(crate) const PAYLOAD_BYTES: usize = 100;
/// Payloads repeat after this many, which is far beyond what a compressor looks back on.
const DISTINCT: usize = 100_000;

/// JSON with three fields of random letters and digits, which hardly compresses.
pub(crate) fn payload(n: usize) -> &'static str {
    static ALL: LazyLock<String> = LazyLock::new(|| {
        let mut random = fastrand::Rng::with_seed(1);
        let mut one = |_| {
            let [a, b, c] =
                [(); 3].map(|()| (0..26).map(|_| random.alphanumeric()).collect::<String>());
            format!(r#"{{"a":"{a}","b":"{b}","c":"{c}"}}"#)
        };
        (0..DISTINCT).map(&mut one).collect()
    });
    &ALL[n % DISTINCT * PAYLOAD_BYTES..][..PAYLOAD_BYTES]
}
