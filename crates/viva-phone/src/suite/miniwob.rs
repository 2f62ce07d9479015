//! MiniWoB++'s pages as a suite.

use std::path::Path;

use viva_files::InvalidInput;

use super::{Check, Instruction, Suite, Task};
use crate::device::{FILES, Start, Viewport};

/// Those that need only taps, text and swipes, and that people have completed on a phone.
const USUAL: &str = "click-test click-test-2 click-button click-button-sequence click-link \
    click-checkboxes click-checkboxes-soft click-option click-dialog click-dialog-2 click-tab \
    click-tab-2 click-collapsible click-widget focus-text enter-text enter-password login-user \
    simple-arithmetic read-table navigate-tree search-engine social-media email-inbox scroll-text-2";
const MAX_STEPS: usize = 15;
/// The page's own timer would end an episode after seconds. Its cover would hide the final screen,
/// and a tap on it would erase the result. An icon that a touch swaps for one that is not loaded
/// has no width at that moment, and the tap would miss it.
const BEGIN: &str = "document.head.insertAdjacentHTML('beforeend', '<style>#reward-display, #click-canvas, #sync-task-cover { display: none !important } html { overflow: hidden }</style>');
    const rules = [...document.styleSheets].flatMap((sheet) => [...sheet.cssRules]);
    const icons = rules.flatMap((rule) => rule.style?.content.match(/(?<=url\\(\")[^\"]+/) ?? []);
    window.vivaIcons = icons.map((src) => Object.assign(new Image(), { src }));
    Math.seedrandom({{seed}});
    core.EPISODE_MAX_TIME = 2e9;
    core.countdownTimer = () => {};
    core.startEpisodeReal();
    new Promise(function ready(done) { WOB_TASK_READY ? done() : requestAnimationFrame(() => ready(done)); })";

impl Suite {
    /// `folder` is its `html`, or holds that. Without names, the usual 25 tasks.
    pub fn miniwob(folder: &Path, names: &[String]) -> Result<Self, InvalidInput> {
        let places = ["", "html", "miniwob/html", ".."].map(|inner| folder.join(inner));
        let html = places
            .into_iter()
            .find(|place| place.join("core/core.js").is_file())
            .and_then(|html| html.canonicalize().ok());
        let html = html.ok_or_else(|| format!("{} is not MiniWoB++'s html folder. Unzip the wheel that `pip download --no-deps miniwob` fetches, and name its miniwob/html", folder.display()))?;
        let names = if names.is_empty() {
            Vec::from_iter(USUAL.split_whitespace())
        } else {
            names.iter().map(|name| &**name).collect()
        };
        let task = |name: &str| {
            let page = format!("miniwob/{name}.html");
            if !html.join(&page).is_file() {
                return Err(format!(
                    "MiniWoB++ has no task {name}. See the pages in {}",
                    html.join("miniwob").display()
                ));
            }
            Ok(Task {
                name: name.to_owned(),
                instruction: Instruction::Read {
                    page: "core.getUtterance().utterance ?? core.getUtterance()".to_owned(),
                },
                start: vec![Start::Open(page), Start::Script(BEGIN.to_owned())],
                max_steps: Some(MAX_STEPS),
                checks: vec![Check::Page(
                    "WOB_DONE_GLOBAL && WOB_RAW_REWARD_GLOBAL >= 1".to_owned(),
                )],
                reward: Some("WOB_RAW_REWARD_GLOBAL".to_owned()),
                ends_when: Some(Check::Page("WOB_DONE_GLOBAL".to_owned())),
                ..Task::default()
            })
        };
        Ok(Self {
            tasks: names.into_iter().map(task).collect::<Result<_, _>>()?,
            base: Some(FILES.to_owned()),
            folder: Some(html),
            viewport: Viewport { width: 160, height: 210, scale: 4.0, mobile: false },
            ..Self::default()
        })
    }
}
