//! What the build script, the macro and the engine tell each other about a loop kernel.

use tune_base::wire_structs;

wire_structs! {
    /// The macro asks for a kernel's code. Before the first, it sends the command that has loaded it.
    pub struct Request {
        /// The attribute's arguments, and the function with an empty body.
        pub attribute: String,
        pub function: String,
        /// A digest of the function with its body.
        pub tokens: String,
        pub has_loops: bool,
        /// Whether the code is that of its GPU twin.
        pub is_twin: bool,
        /// Why the kernel can have no probes, if so.
        pub obstacle: Option<String>,
        /// A word that tells the kernel from all others of its crate.
        pub identity: String,
        pub place: Place,
        pub briefs: Briefs,
    }

    pub struct Place {
        pub file: String,
        /// That of the kernel's name.
        pub line: usize,
        /// From the attribute to the start of the body. rustc puts the errors of the probes there.
        pub first_line: usize,
        pub last_line: usize,
    }

    /// What the build script or `cargo tune bake` has left for a kernel.
    #[derive(Clone, Default)]
    pub struct Briefs {
        /// The kernel's `impl` or trait, without its members.
        pub home: String,
        /// The outlines of its recorded cases.
        pub cases: String,
        /// Whether a recorder wants to see into its arguments. Then it gets code only if it has `targets`.
        pub is_observed: bool,
        /// JSON that only the engine reads, for each kind of target. Empty if the script did not find the kernel.
        pub targets: Vec<String>,
    }

    #[derive(Clone, Default)]
    pub struct Reply {
        pub code: Vec<Code>,
        /// For each part, what hands calls to copies of the body. Empty if there are none.
        pub copies: Vec<String>,
        /// The names of the static libraries that the code calls.
        pub libraries: Vec<String>,
        /// For each instance that is observed, the item with its observer.
        pub observers: Vec<Code>,
        pub warnings: Vec<String>,
        pub error: Option<String>,
    }

    /// The generated code of one instance, or of one of its regions.
    #[derive(Clone)]
    pub struct Code {
        pub instance: usize,
        pub region: Option<usize>,
        /// One for each part of the kernel, and then that which reads prepared panels, if there is such code.
        pub parts: Vec<String>,
    }

    /// What the macro is told in a compilation with probes.
    pub struct Round {
        /// Whether kernels offer their regions.
        pub has_regions: bool,
        /// Those of the earlier rounds.
        pub errors: Vec<CompileError>,
    }

    #[derive(Clone, Debug, PartialEq)]
    pub struct CompileError {
        pub file: String,
        pub line: usize,
        pub message: String,
        /// Whether it came again after the kernels were told of it, so that none has taken it for its own.
        pub is_repeated: bool,
    }
}

impl Place {
    pub fn has(&self, error: &CompileError) -> bool {
        error.file == self.file && (self.first_line..=self.last_line).contains(&error.line)
    }
}

impl Briefs {
    const HOME: &str = "home:";
    const CASES: &str = "cases:";
    /// The line that is added for a kernel that [is observed](Self::is_observed).
    pub const OBSERVED: &str = "observed";

    /// The text of a file. That of several targets is theirs one after another.
    pub fn text(home: &str, cases: &str, brief: &str) -> String {
        let cases = if cases.is_empty() { String::new() } else { format!("{} {cases}\n", Self::CASES) };
        format!("{} {home}", Self::HOME).trim_end().to_owned() + "\n" + &cases + brief + "\n"
    }

    /// `None` if the kernel is to run as written.
    pub fn parse(text: &str) -> Option<Self> {
        let after = |start: &str| text.lines().find_map(|line| line.strip_prefix(start)).map(str::to_owned);
        Some(Self {
            home: after(Self::HOME)?,
            cases: after(Self::CASES).unwrap_or_default(),
            is_observed: after(Self::OBSERVED).is_some(),
            targets: text.lines().filter(|line| line.starts_with('{')).map(str::to_owned).collect(),
        })
    }
}
