//! Showing a command's output as our own, in a form that cannot command a terminal.

use std::pin::pin;

use futures::FutureExt;
use thalweg_wire::printable;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// How much of the end of the output is kept.
const TAIL_BYTES: usize = 2 << 10;
/// What a pipe holds, so that one read empties it.
const PIPE_BYTES: usize = 64 << 10;

/// Copies `pipe` to `own` until it closes, or until `enough` comes and what it then holds is copied.
/// Returns the end of what was read.
///
/// `own` must not block its thread: a stalled reader is to hold up this command, and not the leases.
pub(super) async fn relay(
    pipe: Option<impl AsyncRead + Unpin>,
    mut own: impl AsyncWrite + Unpin,
    enough: impl Future,
) -> String {
    let Some(mut pipe) = pipe else { return String::new() };
    let mut enough = pin!(enough);
    let mut buffer = vec![0; PIPE_BYTES];
    let mut unshown = Vec::new();
    let mut tail = Vec::new();
    let mut is_last = false;
    while !is_last {
        let read = tokio::select! {
            biased;
            _ = &mut enough => {
                is_last = true;
                pipe.read(&mut buffer).now_or_never().unwrap_or(Ok(0))
            }
            read = pipe.read(&mut buffer) => read,
        };
        let bytes = &buffer[..read.unwrap_or(0)];
        is_last |= bytes.is_empty();
        tail.extend_from_slice(bytes);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));

        unshown.extend_from_slice(bytes);
        let whole = if is_last { unshown.len() } else { whole_length(&unshown) };
        if whole > 0 {
            _ = own.write_all(shown(&unshown[..whole]).as_bytes()).await;
            _ = own.flush().await;
            unshown.drain(..whole);
        }
    }
    String::from_utf8_lossy(&tail).into_owned()
}

/// The length of `bytes` without a last character that the next read may complete.
fn whole_length(bytes: &[u8]) -> usize {
    bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())
}

/// A command often quotes its body, which anyone may have written. So of the control characters only
/// line ends and tabs are kept.
fn shown(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    let mut shown = String::new();
    for piece in text.split_inclusive(['\n', '\t']) {
        let words = piece.trim_end_matches(['\n', '\t']);
        shown += &printable(words);
        shown += &piece[words.len()..];
    }
    shown
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    #[tokio::test]
    async fn a_character_that_is_split_between_reads_is_shown_whole() {
        let text = "é\t水 🌊\n";
        for at in 0..=text.len() {
            let (first, second) = text.as_bytes().split_at(at);
            let mut own = Vec::new();
            let tail = relay(Some(first.chain(second)), &mut own, pending::<()>()).await;
            assert_eq!((&*own, &*tail), (text.as_bytes(), text));
        }
    }

    #[tokio::test]
    async fn what_a_pipe_that_stays_open_holds_is_not_lost() {
        let (mut writer, pipe) = tokio::io::duplex(PIPE_BYTES);
        writer.write_all(&[b'a'; PIPE_BYTES]).await.unwrap();
        let mut own = Vec::new();
        relay(Some(pipe), &mut own, ready(())).await;
        assert_eq!(own.len(), PIPE_BYTES);
    }
}
