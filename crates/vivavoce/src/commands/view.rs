use serde_json::json;
use viva_bank::Review;
use viva_launch::{Executor, Global, Outcome};
use viva_report::REPORT_VERSION;
use viva_web::RunCache;

use crate::listening::{Listening, access_token, listen, token, with_token};
use crate::registry::AllKinds;
use crate::terminal;

const USUAL_PORT: u16 = 8482;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  viva view --store ~/evaluations")]
pub struct Args {
    /// The port; 0 takes any that is free [default: 8482, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on; 0.0.0.0 lets other machines in, with a token
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDRESS")]
    host: String,
    /// What visitors must have [default: none on loopback, else a new one]
    #[arg(long, env = "VIVA_VIEW_TOKEN", hide_env_values = true, value_parser = token)]
    token: Option<String>,
    /// A further name under which the viewer is reached; can be repeated
    #[arg(long = "allow-host", value_name = "NAME")]
    allowed_hosts: Vec<String>,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    serve(args, None, global, executor)
}

/// With a file under review, the address that it prints is that page's.
pub fn serve(args: &Args, review: Option<Review>, global: &Global, executor: &Executor) -> Outcome {
    let page = if review.is_some() { "review" } else { "" };
    let mut cache = RunCache::new(global.store.clone(), Box::new(AllKinds))?;
    cache.review = review;
    cache.refresh(&|run| {
        terminal::note(format!("reading the {} items of run {}, once", run.items, run.id))
    })?;
    cache.warm_up()?;
    let Listening { listener, url, is_loopback } =
        listen("the viewer", &args.host, args.port, USUAL_PORT)?;
    let token = access_token("the viewer", args.token.as_deref(), is_loopback)?;
    let url = with_token(url + page, token.as_deref());
    terminal::print(|out| match global.json {
        true => viva_report::write_json_line(out, &json!({"version": REPORT_VERSION, "url": url})),
        false => writeln!(out, "The viewer is at {url} (Ctrl-C stops it)"),
    })?;
    let hosts = [&args.allowed_hosts[..], std::slice::from_ref(&args.host)].concat();
    executor.block_on(async {
        tokio::select! {
            served = viva_web::serve(listener, cache, hosts, token.as_deref()) => Ok(served?),
            () = viva_launch::interruption() => Ok(()),
        }
    })
}
