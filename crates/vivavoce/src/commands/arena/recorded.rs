//! Gathers answers for people to vote on, from runs and from folders.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use viva_arena::{Answer, Recorded, RecordedQuestion};
use viva_launch::{Failure, Inputs, Outcome, run_named};
use viva_run::Evaluation;
use viva_store::{Run, Store};

use crate::registry::{Visitor, visit};

pub fn gather(
    sources: &[PathBuf],
    questions: &[PathBuf],
    store: &Path,
    inputs: &mut Inputs,
) -> Outcome<Recorded> {
    let (mut runs, mut folders) = (Vec::new(), Vec::new());
    for source in sources {
        match run_named(source, store)? {
            Some(run) => runs.push(run),
            None => folders.push(source.clone()),
        }
    }
    let mut recorded = Recorded { questions: Vec::new(), answers: Default::default() };
    if let Some(first) = folders.first() {
        let beside = Vec::from_iter(questions_beside(first));
        let questions = if questions.is_empty() { &beside } else { questions };
        if questions.is_empty() {
            return Err(Failure::refused(format!(
                "{} holds answers without their questions. Name those with --questions FILE, or --questions mt-bench",
                first.display()
            )));
        }
        let of_sheet = |question: viva_judge::Question| RecordedQuestion {
            background: question.background(),
            id: question.id,
            category: question.category,
            turns: question.turns,
        };
        recorded.questions =
            viva_judge::read_questions(inputs, questions)?.into_iter().map(of_sheet).collect();
        recorded.answers = viva_judge::read_answers(inputs, &folders, viva_judge::ANSWERS)?;
    }
    for run in runs {
        visit(&Store::open(store)?, &run, Gatherer { recorded: &mut recorded, inputs })?;
    }
    if !recorded.has_battle() {
        return Err(Failure::refused(
            "no question has written answers from two models. Name a run of several models, a folder \
             with a file for each, or several with --from; and check that the questions' ids agree",
        ));
    }
    Ok(recorded)
}

/// FastChat keeps `question.jsonl` beside `model_answer`.
fn questions_beside(answers: &Path) -> Option<PathBuf> {
    let answers = answers.canonicalize().ok()?;
    let above = answers.ancestors().nth(if answers.is_dir() { 1 } else { 2 })?;
    Some(above.join("question.jsonl")).filter(|path| path.is_file())
}

struct Gatherer<'a> {
    recorded: &'a mut Recorded,
    inputs: &'a mut Inputs,
}

impl Visitor for Gatherer<'_> {
    type Output = ();

    fn visit<E: Evaluation>(self, store: &Store, run: &Run, evaluation: &E) -> Outcome {
        let Recorded { questions, answers } = self.recorded;
        let earlier_models = Vec::from_iter(answers.models.iter().map(|(name, _)| name.clone()));
        let mut places: HashMap<_, _> =
            questions.iter().map(|question| question.id.clone()).zip(0..).collect();
        let (mut reworded, mut backgrounds) = (0, evaluation.backgrounds());
        let (first_new, mut systems) = (questions.len(), HashSet::new());
        for record in store.records::<E::Outcome>(&run.id) {
            let record = record?;
            let groups = evaluation.groups(E::item_scores(&record.outcome).labels);
            let category =
                groups.into_iter().find(|group| group.dimension != "turn").map(|group| group.name);
            let pictures = E::images(&record.outcome)
                .into_iter()
                .filter_map(|name| store.image_store().path(&name));
            let images = vec![Vec::from_iter(pictures)];
            let exchanges = E::exchanges(record.outcome);
            if exchanges.is_empty() {
                continue;
            }
            let (prompts, turns): (Vec<_>, _) =
                exchanges.into_iter().map(|exchange| (exchange.prompt, exchange.answer)).unzip();
            let place = *places.entry(record.id.clone()).or_insert(questions.len());
            questions.extend((place == questions.len()).then(|| RecordedQuestion {
                id: record.id.clone(),
                category,
                background: backgrounds.remove(&*record.id).unwrap_or_default(),
                turns: Vec::new(),
            }));
            let known = &mut questions[place].turns;
            if prompts.starts_with(known) {
                *known = prompts;
            } else if !known.starts_with(&prompts) {
                reworded += 1;
                continue;
            }
            systems.insert(
                run.provenance
                    .pin(&record.subject)
                    .and_then(|pin| pin["preset"]["system"].as_str()),
            );
            // The same model in two runs may have been set up in two ways.
            let model = match earlier_models.contains(&record.subject) {
                true => format!("{} in {}", record.subject, run.title()),
                false => record.subject,
            };
            answers.of_model(&model).entry(record.id).or_insert(Answer { turns, images });
        }
        // A system prompt that only some models had would tell the voter which they are.
        if let [Some(system)] = Vec::from_iter(systems)[..] {
            for question in &mut questions[first_new..] {
                question.background.insert(0, ("System prompt", system.to_owned()));
            }
        }
        if reworded > 0 {
            self.inputs.warn(format!("run {}: {reworded} answers are left out, since their ids stand for other questions elsewhere", run.id));
        }
        Ok(())
    }
}
