//! A phone run's making.

use std::path::Path;

use viva_files::InvalidInput;
use viva_run::Evaluation;

use super::{Phone, Settings, Work};
use crate::agent::{Agent, Prompts};
use crate::device::{BrowserSettings, DevicePool, Devices, Start};
use crate::secrets::Secrets;
use crate::suite::{App, Suite, Task};

const USUAL_STEPS: usize = 10;

impl Phone {
    pub fn new(
        suite: Suite,
        pool: DevicePool,
        work: Work,
        settings: Settings,
        guard: Option<Agent>,
        prompts: Prompts,
    ) -> Result<Self, InvalidInput> {
        let Suite { base, mut apps, tasks, .. } = suite;
        let mut tasks = Vec::from_iter((0..).zip(tasks));
        viva_stats::sample(&mut tasks, settings.seed, settings.limit, |(_, task)| &task.name);
        let secrets = Secrets::from_environment();
        for (_, task) in &mut tasks {
            *task = secrets.masked_within(task)?;
            task.name_if_nameless();
        }
        for app in apps.values_mut() {
            (app.start, app.practice) =
                (secrets.masked_within(&app.start)?, secrets.masked_within(&app.practice)?);
        }
        apps.retain(|name, _| {
            tasks.is_empty() || tasks.iter().any(|(_, task)| task.app.to_lowercase() == *name)
        });
        let phone = Self { settings, pool, base, prompts, guard, apps, tasks, work };
        let places = phone.tasks.iter().map(|(place, _)| u64::from(*place) + 1).max().unwrap_or(0);
        if places * phone.measurements() / phone.tasks.len().max(1) as u64 > u64::from(u32::MAX) {
            return Err(
                "the run would have billions of episodes. Give fewer tasks, models or repeats"
                    .to_owned()
                    .into(),
            );
        }
        for (_, task) in &phone.tasks {
            if let Some(kind) =
                task.needs(phone.app_of(task)).find(|&kind| kind != phone.pool.kind())
            {
                return Err(format!("the task {} needs {}", task.name, kind.with_remedy()).into());
            }
            phone.start_of(phone.app_of(task), &task.start, 0)?;
            secrets.require_those_in(
                &serde_json::json!([task, phone.app_of(task).map(|app| &app.start)]).to_string(),
            )?;
        }
        Ok(phone)
    }

    /// Where a run that learns an app puts its documents.
    pub fn docs_file(&self) -> Option<&Path> {
        if let Work::Study { file, .. } = &self.work { Some(file) } else { None }
    }

    /// Its suite and devices, for a replay.
    pub fn into_suite(mut self) -> (Suite, Devices, Settings) {
        self.tasks.sort_by_key(|(place, _)| *place);
        let BrowserSettings { viewport, folder, .. } = self.pool.browser_settings();
        let tasks = self.tasks.into_iter().map(|(_, task)| task).collect();
        let suite = Suite {
            kind: self.pool.kind(),
            base: self.base,
            folder,
            viewport,
            within: self.pool.within,
            apps: self.apps,
            tasks,
        };
        (suite, self.pool.devices, self.settings)
    }

    pub(super) fn app_of(&self, task: &Task) -> Option<&App> {
        self.apps.get(&task.app.to_lowercase())
    }

    pub(super) fn step_limit(&self, task: &Task) -> usize {
        self.settings.max_steps.or(task.max_steps).unwrap_or(USUAL_STEPS)
    }

    pub(super) fn start_of(
        &self,
        app: Option<&App>,
        own: &[Start],
        seed: u32,
    ) -> Result<Vec<Start>, InvalidInput> {
        let steps = app.iter().flat_map(|app| &app.start).chain(own);
        Start::resolved(steps, self.base.as_deref(), self.pool.kind(), seed)
    }
}
