//! A stream's bytes to its events: server-sent events (SSE), or one JSON value on each line.

#[derive(Default)]
pub(crate) struct Events {
    /// The start of a line whose end has not come. It may end inside a character.
    partial: Vec<u8>,
    /// The `data` lines of the server-sent event in progress.
    data: Option<String>,
}

impl Events {
    /// The data of each event that `bytes` complete.
    pub fn add(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.partial);
                events.extend(self.line(&String::from_utf8_lossy(&line)));
            }
        }
        events
    }

    /// The last event, if the stream ended without closing it.
    pub fn finish(mut self) -> Vec<String> {
        self.add(b"\n\n")
    }

    fn line(&mut self, line: &str) -> Option<String> {
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        if let Some(data) = line.strip_prefix("data:") {
            let data = data.strip_prefix(' ').unwrap_or(data);
            match &mut self.data {
                Some(earlier) => earlier.extend(["\n", data]),
                None => self.data = Some(data.to_owned()),
            }
            None
        } else if line.is_empty() {
            self.data.take().filter(|data| !data.is_empty())
        } else {
            line.starts_with('{').then(|| line.to_owned())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Events;

    proptest! {
        #[test]
        fn events_come_out_whole_however_the_bytes_are_cut(
            texts in prop::collection::vec("[a水🙂:]{0,5}", 0..6),
            framing in prop::sample::select(vec!["data: X\n\n", ": ping\r\n\r\nevent: e\r\ndata:X\r\n\r\n", "X\n"]),
            size in 1..9usize,
        ) {
            let sent = Vec::from_iter(texts.iter().map(|text| format!("{{{text}}}")));
            let stream: String = sent.iter().map(|event| framing.replace('X', event)).collect();
            let mut events = Events::default();
            let mut heard = Vec::from_iter(stream.trim_end().as_bytes().chunks(size).flat_map(|bytes| events.add(bytes)));
            heard.extend(events.finish());
            prop_assert_eq!(heard, sent);
        }
    }
}
