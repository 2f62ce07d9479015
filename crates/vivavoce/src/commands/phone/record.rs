//! A demonstration, from whichever comes: clicks on a page, typed tags, or touches of the phone.

use std::io::{IsTerminal, stdin};
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::json;
use tokio::sync::{mpsc, oneshot, watch};
use viva_files::InvalidInput;
use viva_launch::{Executor, Global, Outcome, interruption};
use viva_phone::spec::{SelectionArgs, TargetArgs, device_failure, sentence};
use viva_phone::{DeviceError, Recorder, Stroke};
use viva_report::REPORT_VERSION;
use viva_web::{RecorderCommand, RecorderCommands, RecorderView};

use crate::approver::typed_line;
use crate::listening::{Listening, listen};
use crate::terminal;

const USUAL_PORT: u16 = 8484;
/// For the last answer to reach the page.
const LAST_REPLY: Duration = Duration::from_millis(300);
/// For the page to learn of a failure, which it asks about every second.
const LAST_POLL: Duration = Duration::from_millis(1300);

#[derive(clap::Args)]
#[command(
    after_help = "Steps can also be typed here: tap 3, long_press 3, text 2 \"hello\", swipe 5 up, back, enter, look, undo, stop.\n\n\
    Example:\n  viva phone record 'Set an alarm for 07:30' --app clock"
)]
pub struct Args {
    /// What is being shown
    #[arg(value_parser = sentence)]
    task: Option<String>,
    /// Also take touches of the Android device itself
    #[arg(long)]
    touch: bool,
    /// The page's port; 0 takes any that is free [default: 8484, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let target = args.target.target()?;
    let folder = target.docs_folder(&args.target.app)?.demos().join(
        jiff::Timestamp::now()
            .to_zoned_datetime(TimeZone::system())
            .strftime("demo_%Y-%m-%d_%H-%M-%S%.3f")
            .to_string(),
    );
    viva_launch::writable_with_folders(&folder)?;
    let Listening { listener, url, .. } =
        listen("the recording page", "127.0.0.1", args.port, USUAL_PORT)?;
    let token = viva_run::secret()?;
    let url = format!("{url}?{}", viva_web::query("token", &token));
    executor.block_on(async {
        let (mut device, screen) = target.enter(args.selection.elements).await?;
        let (touched, touches) = mpsc::unbounded_channel();
        if args.touch {
            let mut finger = device.touches().await.map_err(device_failure)?;
            tokio::spawn(async move { while let stroke = finger.next().await && let is_ok = stroke.is_ok() && touched.send(stroke).is_ok() && is_ok {} });
        }
        let recorder = Recorder::new(device, screen, args.task.as_deref().unwrap_or_default(), folder.clone());
        let ((orders, ordered), (stage, staged)) = (mpsc::channel(16), watch::channel(RecorderView::default()));
        let mut session = RecordingSession { recorder, stage, is_live: target.pool.kind().shows_pages() };
        session.show();
        tokio::spawn(viva_web::serve_recording(listener, token, staged, orders.clone()));
        terminal::print(|out| match global.json {
            true => viva_report::write_json_line(out, &json!({"version": REPORT_VERSION, "url": url, "demonstration": folder})),
            false => writeln!(out, "Show the task at {url}\nor type steps here, such as: tap 3, text 2 \"hello\", swipe 5 up, back, stop"),
        })?;
        session.list();
        tokio::spawn(read_typed_steps(orders));
        let ended = tokio::select! {
            ended = session.work(ordered, touches) => ended,
            () = interruption() => Ok(()),
        };
        if let Err(cause) = &ended {
            session.stage.send_modify(|stage| stage.failure = Some(cause.to_string()));
            tokio::time::sleep(LAST_POLL).await;
        }
        match session.recorder.saved {
            0 => terminal::note("no step was kept, so there is no demonstration"),
            steps => terminal::note(format!("steps saved in {}: {steps}. Next: viva phone learn --app '{}' --model MODEL", folder.display(), target.name)),
        }
        ended.and(session.recorder.device.save_session().await).map_err(device_failure)
    })
}

/// The end of a file of steps ends the recording; an empty one leaves it to the page.
async fn read_typed_steps(orders: RecorderCommands) {
    let (mut has_spoken, mut number) = (stdin().is_terminal(), 0);
    loop {
        let order = match typed_line()
            .await
            .as_deref()
            .map(|line| line.trim_start_matches('\u{feff}').trim())
        {
            None if !has_spoken => return,
            None => RecorderCommand::Finish,
            Some(word) if ["stop", "finish"].contains(&&*word.to_lowercase()) => {
                RecorderCommand::Finish
            }
            Some(word) if word.eq_ignore_ascii_case("undo") => RecorderCommand::Undo,
            Some("" | "look") => RecorderCommand::Refresh,
            Some(call) => RecorderCommand::Call(call.to_owned()),
        };
        (has_spoken, number) = (true, number + 1);
        let is_last = matches!(order, RecorderCommand::Finish);
        let (answer, answered) = oneshot::channel();
        if orders.send((order, answer)).await.is_err() || is_last {
            return;
        }
        if let Ok(Err(problem)) = answered.await {
            terminal::rejected(format!("line {number}: {problem}"));
        }
    }
}

struct RecordingSession<'a> {
    recorder: Recorder<'a>,
    stage: watch::Sender<RecorderView>,
    is_live: bool,
}

impl RecordingSession<'_> {
    fn show(&self) {
        let Recorder { demonstration, screen, scene, .. } = &self.recorder;
        self.stage.send_replace(RecorderView {
            scene: *scene,
            task: demonstration.task.clone(),
            steps: demonstration.steps.iter().map(|step| step.words.clone()).collect(),
            listing: screen.listing(),
            is_live: self.is_live,
            failure: None,
            jpeg: screen.tagged().jpeg().into(),
        });
    }

    fn list(&self) {
        self.recorder.screen.raw.notices.iter().for_each(terminal::warning);
        terminal::aside(&self.recorder.screen.listing());
    }

    /// Gives back what concerns one step alone.
    fn settle(
        &self,
        outcome: Result<(), DeviceError>,
    ) -> Result<Result<(), InvalidInput>, DeviceError> {
        let has_failed = matches!(outcome, Err(DeviceError::Setup(_) | DeviceError::Lost(_)));
        if !has_failed && self.stage.borrow().scene != self.recorder.scene {
            self.show();
            self.list();
        }
        match outcome {
            Err(DeviceError::Unable(problem)) => Ok(Err(problem.into())),
            other => other.map(Ok),
        }
    }

    async fn work(
        &mut self,
        mut orders: mpsc::Receiver<(RecorderCommand, oneshot::Sender<Result<(), InvalidInput>>)>,
        mut touches: mpsc::UnboundedReceiver<Result<Stroke, DeviceError>>,
    ) -> Result<(), DeviceError> {
        loop {
            tokio::select! {
                biased;
                Some(stroke) = touches.recv() => {
                    let outcome = self.recorder.stroke(&stroke?, true).await;
                    self.settle(outcome)?.unwrap_or_else(terminal::rejected);
                    let early = std::iter::from_fn(|| touches.try_recv().ok()).collect::<Result<Vec<_>, _>>()?;
                    if let Some(last) = early.last() {
                        let outcome = self.recorder.catch_up(last).await;
                        self.settle(outcome)?.unwrap_or_else(terminal::rejected);
                    }
                }
                order = orders.recv() => {
                    let Some((order, answer)) = order else { return Ok(()) };
                    let outcome = match order {
                        RecorderCommand::Finish => {
                            let _ = answer.send(Ok(()));
                            tokio::time::sleep(LAST_REPLY).await;
                            return Ok(());
                        }
                        RecorderCommand::Undo => self.recorder.undo(),
                        RecorderCommand::Refresh => self.recorder.refresh().await,
                        RecorderCommand::Call(call) => self.recorder.call(&call).await,
                        RecorderCommand::Stroke { scene, .. } if scene != self.recorder.scene => Err(DeviceError::Unable("The screen changed meanwhile. Try again.".to_owned())),
                        RecorderCommand::Stroke { ends, is_held, .. } => self.recorder.stroke(&Stroke::new(ends, is_held), false).await,
                    };
                    let _ = answer.send(self.settle(outcome)?);
                }
            }
        }
    }
}
