use viva_exam::ExamSpec;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask multiple-choice questions, and report how often the right option comes first
    #[command(after_help = "Examples:\n  \
        viva exam run --model hf:HuggingFaceTB/SmolLM2-135M-Instruct --layout cloze\n  \
        viva exam run bank.csv --model openai:gpt-4.1 --model ollama:llama3.2 --limit 200\n  \
        viva exam run xiezhi-specialty-en --taxonomy xiezhi-taxonomy-en --model ./base --model ./tuned")]
    Run(Box<ExamSpec>),
}
