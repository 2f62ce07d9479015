//! `write` and `translate`, and what they share with `label --model`.

use std::path::{Path, PathBuf};

use viva_bank::{BankJob, BankTask, LANGUAGES, Labelled, Language, files, label_names, passages};
use viva_files::{PROSE_EXTENSIONS, Source};
use viva_launch::{
    Executor, Failure, Global, Inputs, Launch, MODEL_HELP, Outcome, RunArgs, choice, count,
    data_sets, templates,
};
use viva_store::{Input, Store};

use super::Args;
use crate::output::deliver;
use crate::terminal;

#[derive(clap::Args)]
pub struct WorkArgs {
    /// A new file for the questions, as JSON lines; a run then prints its report [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// A Jinja template that replaces the built-in prompt of the same file name; can be repeated
    #[arg(long = "template", value_name = "FILE")]
    templates: Vec<PathBuf>,
    #[command(flatten)]
    run: RunArgs,
}

impl WorkArgs {
    /// An earlier file may hold people's reviews.
    pub fn check_out(&self, inputs: &[Input]) -> Outcome {
        let Some(path) = &self.out else { return Ok(()) };
        viva_launch::writable(path)?;
        files::refuse_to_replace(path, inputs)?;
        match path.metadata() {
            Ok(found) if found.is_dir() || found.len() > 0 => Err(Failure::refused(format!(
                "{} exists already. Name another with --out, or remove it",
                path.display()
            ))),

            _ => Ok(()),
        }
    }

    /// Returns the questions that were kept, unless it is a dry run.
    pub fn run(
        &self,
        bank_task: BankTask,
        model: &str,
        (list, rejected): (Vec<Input>, u64),
        global: &Global,
        executor: &Executor,
    ) -> Outcome<Option<Vec<Labelled>>> {
        self.check_out(&list)?;
        if self.run.repeats > 1 {
            return Err(Failure::refused(
                "each question is done once, so --repeats means nothing here. Leave it out",
            ));
        }
        let (mut launch, mut inputs) = (
            Launch::new(&[model.to_owned()], &self.run, global)?,
            Inputs { list, rejected, ..Inputs::default() },
        );
        if let BankTask::Write { checker, .. } = &bank_task {
            launch.add_helpers(std::slice::from_ref(checker))?;
        }
        let job = BankJob::new(
            bank_task,
            model.to_owned(),
            (self.run.seed, self.run.limit),
            templates(&self.templates)?,
        )
        .map_err(Failure::refused)?;
        inputs.note_prompts(&job.prompts, !self.templates.is_empty());
        inputs.add_to(&mut launch.run, [].into_iter());
        launch.run.provenance.settings =
            serde_json::json!({"seed": self.run.seed, "limit": self.run.limit});
        launch.keeps_stdout = self.out.is_none();
        let run = crate::start::start(launch, &job, executor).map_err(|failure| match failure {
            Failure::Stopped(cause) => Failure::Stopped(format!(
                "{cause}; `viva export RUN --format bank` then gives the questions"
            )),
            other => other,
        })?;
        let store = Store::open(&global.store)?;
        Ok(run.map(|run| job.harvest(store.records(&run)).collect()).transpose()?)
    }
}

pub fn harvest_to(questions: &[Labelled], path: Option<&Path>, global: &Global) -> Outcome {
    if questions.is_empty() {
        terminal::warning(
            "no question was kept. Read the replies with `viva view`, or try a stronger model",
        );
    }
    if global.json && path.is_none() {
        return terminal::print_json(&questions);
    }
    deliver(path, |out| viva_report::write_json_lines(questions.iter().map(Ok), out))?;
    path.inspect(|path| {
        terminal::note(format!("questions in {}: {}", path.display(), questions.len()))
    });
    Ok(())
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva bank write guidelines/ --model openai:gpt-4.1 --out questions.jsonl",
    mut_arg("limit", |flag| flag.help("Take a seeded sample of N passages; a larger N contains the smaller")),
    mut_arg("repeats", |flag| flag.hide(true))
)]
pub struct WriteArgs {
    /// PDF, DOCX, HTML, Markdown or text files, or folders of them
    #[arg(value_name = "DOCS", required = true)]
    documents: Vec<PathBuf>,
    #[arg(long, short, help = MODEL_HELP)]
    model: String,
    /// The model for the second pass [default: the writer]
    #[arg(long, value_name = "MODEL")]
    checker: Option<String>,
    /// How many questions are asked for from each passage of about 200 words
    #[arg(long, default_value = "2", value_name = "N", value_parser = count(1..=20))]
    per_passage: usize,
    #[command(flatten)]
    work: WorkArgs,
}

pub fn write(args: &WriteArgs, global: &Global, executor: &Executor) -> Outcome {
    let (mut all, mut inputs, mut skipped) = (Vec::new(), Vec::new(), 0);
    let files = args
        .documents
        .iter()
        .map(|argument| data_sets::expand(argument, PROSE_EXTENSIONS))
        .collect::<Outcome<Vec<_>>>()?;
    for file in files.concat() {
        let name = file.display().to_string();
        match Source::open(&file)
            .and_then(|source| Ok((viva_launch::input("document", &source), source.into_pages()?)))
        {
            Ok((input, pages)) => {
                let (own, blank) = (
                    passages(&name, &pages),
                    pages.iter().filter(|page| !page.text.contains(char::is_alphabetic)).count(),
                );
                if own.is_empty() {
                    terminal::warning(format!("{name} has too little text for a question"));
                } else if blank > 0 {
                    terminal::warning(format!(
                        "{name}: no text on {blank} of {} pages, which may be scanned",
                        pages.len()
                    ));
                }
                all.extend(own);
                inputs.push(input);
            }
            Err(error) => {
                terminal::rejected(error);
                skipped += 1;
            }
        }
    }
    if all.is_empty() {
        return Err(Failure::refused(
            "no document has text to write questions from. Mend what is named above",
        ));
    }
    let bank_task = BankTask::Write {
        passages: all,
        per_passage: args.per_passage,
        checker: args.checker.clone().unwrap_or_else(|| args.model.clone()),
    };
    let questions = args.work.run(bank_task, &args.model, (inputs, skipped), global, executor)?;
    questions.map_or(Ok(()), |questions| harvest_to(&questions, args.work.out.as_deref(), global))
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva bank translate zh.jsonl --model openai:gpt-4.1 --label-names xiezhi-translations --out en.jsonl",
    mut_arg("repeats", |flag| flag.hide(true))
)]
pub struct TranslateArgs {
    #[command(flatten)]
    banks: Args,
    #[arg(long, short, help = MODEL_HELP)]
    model: String,
    /// The language to translate into [default: for each question, the other one]
    #[arg(long, value_parser = choice(LANGUAGES))]
    to: Option<Language>,
    /// JSON of labels and their translations [default: labels stay as they are]
    #[arg(long, value_name = "FILE")]
    label_names: Option<PathBuf>,
    #[command(flatten)]
    work: WorkArgs,
}

pub fn translate(args: &TranslateArgs, global: &Global, executor: &Executor) -> Outcome {
    let (bank, inputs) = files::read_some(&args.banks.banks, &args.banks.reading, "bank")?;
    let names = args
        .label_names
        .as_deref()
        .map(|path| Outcome::Ok(label_names(&data_sets::open(path)?.into_document()?)))
        .transpose()?;
    let rejected = bank.rejected();
    let bank_task = BankTask::Translate {
        questions: bank.questions,
        to: args.to,
        names: names.unwrap_or_default(),
    };
    let questions = args.work.run(bank_task, &args.model, (inputs, rejected), global, executor)?;
    questions.map_or(Ok(()), |questions| harvest_to(&questions, args.work.out.as_deref(), global))
}
