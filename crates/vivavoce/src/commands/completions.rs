use clap_complete::Shell;
use viva_launch::Outcome;

use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    viva completions bash > ~/.local/share/bash-completion/completions/viva\n  \
    viva completions zsh > ~/.zfunc/_viva\n  \
    viva completions fish > ~/.config/fish/completions/viva.fish")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, mut definition: clap::Command) -> Outcome {
    // The generator panics if its output cannot be written.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, "viva", &mut script);
    terminal::print(|out| out.write_all(&script))
}
