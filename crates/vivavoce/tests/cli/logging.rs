//! `-v` and `VIVA_LOG`.

use crate::vendors::*;

#[test]
fn the_log_shows_each_request_retry_and_reply_but_no_key() {
    let mut count = 0;
    let (mut dir, _server) = OPENAI.dir(move |request| {
        count += 1;
        match count {
            1 => OPENAI.error(500, &format!("lost {KEY}")),
            _ => OPENAI.reply(request, &saying("1")),
        }
    });
    dir.write_bank(2);
    let run = "exam run bank.jsonl -m openai:m --no-cache";
    let log = dir
        .viva(&format!("{run} -v"))
        .exits(0)
        .says(&["] failure model=openai:m", "lost [redacted]"])
        .stderr;
    assert_eq!(
        ["] request model=openai:m", "] reply model=openai:m"]
            .map(|line| log.matches(line).count()),
        [3, 2]
    );
    assert!((log.contains("] retry ") || log.contains("Trying again")) && !log.contains(KEY));
    assert!(!dir.viva(run).exits(0).stderr.contains("] request"));
    dir.set("VIVA_LOG", "viva_run=debug");
    dir.viva(run).exits(0).says(&["] request model=openai:m"]);
}
