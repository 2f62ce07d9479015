//! Banks and settings to an [`Exam`], with warnings about what could not be done as asked.

use std::collections::HashSet;

use rayon::prelude::*;
use viva_bank::{Origin, Question, Taxonomy};
use viva_run::Template;
use viva_stats::SeededRng;

use super::pool::Pool;
use super::prompt::{Example, PromptFields, Prompts};
use super::{Entry, Exam, Layout, Method, Options, Settings, Subject, demonstrations, widening};

pub struct Material {
    pub questions: Vec<Question>,
    /// Where demonstrations come from; without it, the questions themselves.
    pub training: Option<Vec<Question>>,
    pub taxonomy: Option<Taxonomy>,
    pub template: Option<Template>,
    /// The questions are from Xiezhi's own sets.
    pub is_xiezhi: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error(
        "the template fails: {0}. Its variables are question, options, demonstrations, language, \
         method, again and lettered"
    )]
    Template(#[from] minijinja::Error),
    #[error("{template} never prints {missing}. {remedy}")]
    Incomplete { template: String, missing: &'static str, remedy: &'static str },
    #[error("the bank, the models and --repeats make over four billion items. Split the run")]
    TooLarge,
}

impl Exam {
    /// Returns the exam and its warnings.
    pub fn new(
        material: Material,
        settings: Settings,
        subjects: Vec<Subject>,
    ) -> Result<(Self, Vec<String>), PlanError> {
        let Material { questions, training, taxonomy, template, is_xiezhi } = material;
        let taxonomy = taxonomy.unwrap_or_default();
        let prompts = Prompts::new(template);
        for subject in &subjects {
            check_template(&prompts, &settings, subject.method)?;
        }
        if u32::try_from(questions.len() * subjects.len() * settings.repeats as usize).is_err() {
            return Err(PlanError::TooLarge);
        }

        let labels: HashSet<&str> =
            questions.iter().flat_map(|question| &question.labels).map(String::as_str).collect();
        let mut warnings = Vec::from_iter(unplaced_labels(&labels, &taxonomy));
        let is_widened = settings.options != Options::Own;
        let pool = Pool::new(if is_widened { &questions } else { &[] });
        let sample = sample(&questions, &settings);
        let asked: Vec<&Question> = sample.iter().map(|&position| &questions[position]).collect();
        let (demonstrations, chosen) = demonstrations::choose(
            &asked,
            training.as_deref().unwrap_or(&questions),
            &taxonomy,
            &settings,
        );
        if settings.shots > 0 && training.is_none() {
            warnings.push(
                "demonstrations come from the exam's own bank. Name a separate one with --train"
                    .to_owned(),
            );
        }

        let mut questions: Vec<Option<Question>> = questions.into_iter().map(Some).collect();
        let mut entries = Vec::with_capacity(sample.len());
        entries.extend(sample.into_iter().zip(chosen).filter_map(|(position, demonstrations)| {
            let mut question = questions[position].take()?;
            // Of a question's origin, an exam needs only its release.
            question.origin =
                question.origin.filter(|origin| !origin.release.is_empty()).map(|origin| {
                    Box::new(Origin {
                        release: origin.release,
                        released: origin.released,
                        ..Origin::default()
                    })
                });
            Some(Entry {
                position: position as u32,
                question,
                demonstrations,
                keeps_its_options: false,
            })
        }));
        drop(questions);
        if is_widened {
            entries.par_iter_mut().for_each(|entry| {
                entry.keeps_its_options = widening::must_keep_its_options(&entry.question)
            });
        }
        let exam = Self {
            settings,
            subjects,
            entries,
            pool,
            demonstrations,
            prompts,
            taxonomy,
            is_xiezhi,
        };
        warnings.extend(exam.shortfalls());
        warnings.extend(exam.notes_on_methods());
        Ok((exam, warnings))
    }

    /// Those that the subjects' methods use.
    pub fn templates(&self) -> Vec<&Template> {
        let mut templates = Vec::new();
        for template in
            self.subjects.iter().flat_map(|subject| self.prompts.templates(subject.method))
        {
            templates.extend((!templates.contains(&template)).then_some(template));
        }
        templates
    }

    fn notes_on_methods(&self) -> impl Iterator<Item = String> {
        let [scored, asked] = [Method::Probability, Method::Instruction].map(|method| {
            let subjects = self.subjects.iter().filter(|subject| subject.method == method);
            Vec::from_iter(subjects.map(|subject| &*subject.name)).join(", ")
        });
        [
            (!scored.is_empty() && !asked.is_empty()).then(|| {
                format!(
                    "figures by probability ({scored}) and by instruction ({asked}) are not \
                     comparable. To measure all alike, use --method instruction"
                )
            }),
            (!asked.is_empty() && self.settings.layout == Layout::Cloze).then(|| {
                format!(
                    "--layout cloze does not apply to {asked}: a ranking needs the options listed"
                )
            }),
            (!scored.is_empty() && self.settings.repeats > 1).then(|| {
                format!("--repeats does not apply to {scored}: a probability is the same each time")
            }),
        ]
        .into_iter()
        .flatten()
    }

    fn shortfalls(&self) -> Vec<String> {
        let shots = self.settings.shots;
        let options = match self.settings.options {
            Options::Widened(count) => count,
            Options::Own => 0,
        };
        let count = |test: &(dyn Fn(&Entry) -> bool + Sync)| {
            self.entries.par_iter().filter(|entry| test(entry)).count()
        };
        let lacks_options = |entry: &Entry| {
            self.widened_to(entry).is_some()
                && self.pool.len() < options
                && self.options_for(entry).0.len() < options
        };
        [
            (
                count(&lacks_options),
                format!(
                    "have fewer than {options} options, because the bank's pool holds only {}. Add \
                 questions, or lower --options",
                    self.pool.len()
                ),
            ),
            (
                count(&|entry| {
                    self.widened_to(entry).is_some() && entry.question.options.len() > options
                }),
                format!("have more than {options} options of their own, and keep them all"),
            ),
            (
                count(&|entry| entry.demonstrations.len() < shots),
                format!("have fewer than {shots} demonstrations. Give --train a larger bank"),
            ),
            (
                count(&|entry| entry.keeps_its_options),
                "are asked as written, because further options could change the right answer, as \
                 in \"Which is NOT…\" or \"All of the above\""
                    .to_owned(),
            ),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} of {} questions {what}", self.entries.len()))
        .collect()
    }
}

/// The positions of the questions to ask. Each draws its own lot, so a larger limit holds a smaller.
fn sample(questions: &[Question], settings: &Settings) -> Vec<usize> {
    let lot = |(position, question): (usize, &Question)| {
        (SeededRng::new(settings.seed, "sample", &question.id).word(), position)
    };
    let mut lots: Vec<(u64, usize)> = questions.par_iter().enumerate().map(lot).collect();
    lots.sort_unstable();
    lots.into_iter()
        .map(|(_, position)| position)
        .take(settings.limit.unwrap_or(usize::MAX))
        .collect()
}

fn unplaced_labels(labels: &HashSet<&str>, taxonomy: &Taxonomy) -> Option<String> {
    let unplaced: Vec<&str> = labels
        .iter()
        .copied()
        .filter(|label| !taxonomy.is_empty() && !taxonomy.knows(label))
        .collect();
    let (count, total, example) = (unplaced.len(), labels.len(), unplaced.iter().min()?);
    Some(format!(
        "{count} of {total} labels, such as \"{example}\", are not in the taxonomy, and \
         are reported on their own. Check that it is the bank's"
    ))
}

/// A template that ignores a setting would make the run's record of its settings false.
fn check_template(prompts: &Prompts, settings: &Settings, method: Method) -> Result<(), PlanError> {
    let options = ["101".to_owned(), "202".to_owned()];
    let example = Question {
        origin: None,
        id: String::new(),
        question: "303".to_owned(),
        options: vec!["404".to_owned(), "505".to_owned()],
        answer: "707".to_owned(),
        labels: Vec::new(),
    };
    let examples = Vec::from_iter((settings.shots > 0).then(|| Example::new(&example)));
    let sheet = PromptFields {
        question: "606",
        options: &options,
        demonstrations: &examples,
        method,
        is_again: false,
    };
    let prompt = prompts.render(&sheet, settings)?;
    let answer = if method == Method::Instruction { "1, 2" } else { "707" };
    let needs = [
        (true, "606", "the question", "Add {{ question }}"),
        (
            settings.layout == Layout::Listed || method == Method::Instruction,
            "202",
            "the options",
            "Add {{ options | join(\"\\n\") }}, or use --layout cloze",
        ),
        (
            settings.shots > 0,
            "303",
            "the demonstrations",
            "Add a loop over them, or leave --shots out",
        ),
        (settings.shots > 0, answer, "the demonstrations' answers", "Print each one's `answer`"),
    ];
    match needs.into_iter().find(|(needed, mark, ..)| *needed && !prompt.contains(mark)) {
        Some((_, _, missing, remedy)) => {
            let template = prompts.templates(method)[0].name.clone();
            Err(PlanError::Incomplete { template, missing, remedy })
        }
        None => Ok(()),
    }
}
