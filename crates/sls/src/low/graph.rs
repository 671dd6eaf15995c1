//! Low data as a picture: a box for each state, grouped by SLS, and an arrow from what comes first to what follows.

use brine_engine::{Action, Listener, Requisite, RequisiteKind, Step};
use brine_functions::arguments::FromArgument;
use brine_functions::{Result, fail};
use brine_value::Value;
use indexmap::{IndexMap, IndexSet};

use super::Low;

/// A name may be a whole script.
const MAX_LINE_WIDTH: usize = 60;

#[derive(Clone, Copy, Debug)]
pub enum Notation {
    Dot,
    Mermaid,
}

impl FromArgument for Notation {
    fn from_argument(value: Value) -> Result<Self> {
        match value.as_str().map(str::to_lowercase).as_deref() {
            Some("dot") => Ok(Self::Dot),
            Some("mermaid") => Ok(Self::Mermaid),
            _ => fail!("expected dot or mermaid, found '{value}'"),
        }
    }
}

/// States are numbered in the order of the run, so that no text of the user's is ever an identifier.
#[derive(PartialEq, Eq, Hash)]
struct Arrow {
    from: usize,
    to: usize,
    keyword: &'static str,
}

impl Arrow {
    /// Whether it only orders the two. The others carry a change or a failure.
    fn is_plain(&self) -> bool {
        self.keyword.starts_with("require")
    }
}

struct Graph<'a> {
    by_sls: IndexMap<&'a str, Vec<(usize, &'a Step)>>,
    arrows: IndexSet<Arrow>,
}

impl Low<'_> {
    pub fn to_graph(&self, notation: Notation) -> String {
        let applied = self.schedule.iter().filter(|action| matches!(action, Action::Apply(_)));
        let order: IndexSet<_> = applied.map(|action| action.step()).collect();
        let arrow = |from: usize, to: usize, keyword| {
            Some(Arrow { from: order.get_index_of(&from)? + 1, to: order.get_index_of(&to)? + 1, keyword })
        };
        let mut graph = Graph { by_sls: IndexMap::new(), arrows: IndexSet::new() };
        for (position, &index) in order.iter().enumerate() {
            let step = &self.chunks[index].step;
            graph.by_sls.entry(step.sls.as_deref().unwrap_or_default()).or_default().push((position + 1, step));
            graph.arrows.extend(step.requisites.iter().filter_map(|&Requisite(kind, target)| match kind {
                RequisiteKind::Prerequired => None,
                RequisiteKind::Prereq => arrow(index, target, kind.keyword()),
                _ => arrow(target, index, kind.keyword()),
            }));
        }
        let listeners = self.listeners.iter();
        graph.arrows.extend(listeners.filter_map(|&(_, Listener { step, target })| arrow(target, step, "listen")));
        match notation {
            Notation::Dot => graph.dot(),
            Notation::Mermaid => graph.mermaid(),
        }
        .join("\n")
    }
}

impl Graph<'_> {
    fn dot(&self) -> Vec<String> {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut lines: Vec<String> =
            vec!["digraph states {".into(), "  rankdir=LR;".into(), "  node [shape=box];".into()];
        for (group, (sls, states)) in self.by_sls.iter().enumerate() {
            lines.push(format!("  subgraph cluster_{group} {{"));
            lines.push(format!("    label=\"{}\";", escape(&one_line(sls))));
            for (number, step) in states {
                let label: Vec<_> = label(*number, step).map(|line| escape(&line)).collect();
                lines.push(format!("    s{number} [label=\"{}\"];", label.join(r"\n")));
            }
            lines.push("  }".into());
        }
        for arrow @ Arrow { from, to, keyword } in &self.arrows {
            let style = if arrow.is_plain() { "" } else { ", style=dashed" };
            lines.push(format!("  s{from} -> s{to} [label=\"{keyword}\"{style}];"));
        }
        lines.push("}".into());
        lines
    }

    fn mermaid(&self) -> Vec<String> {
        // Mermaid reads labels as HTML and Markdown, even in quotes.
        let escape = |text: &str| -> String {
            let is_plain = |letter: char| letter.is_alphanumeric() || " ./-_:,=@+".contains(letter);
            let spell =
                |letter| if is_plain(letter) { String::from(letter) } else { format!("#{};", u32::from(letter)) };
            text.chars().map(spell).collect()
        };
        let mut lines = vec![String::from("flowchart LR")];
        for (group, (sls, states)) in self.by_sls.iter().enumerate() {
            lines.push(format!("  subgraph sls{group} [\"{}\"]", escape(&one_line(sls))));
            for (number, step) in states {
                let label: Vec<_> = label(*number, step).map(|line| escape(&line)).collect();
                lines.push(format!("    s{number}[\"{}\"]", label.join("<br>")));
            }
            lines.push("  end".into());
        }
        for arrow @ Arrow { from, to, keyword } in &self.arrows {
            lines.push(format!("  s{from} {}|{keyword}| s{to}", if arrow.is_plain() { "-->" } else { "-.->" }));
        }
        lines
    }
}

/// Its place in the run and its ID, its function, and its name if that says more.
fn label(number: usize, step: &Step) -> impl Iterator<Item = String> {
    let name = (step.name != step.id).then(|| one_line(&step.name));
    [format!("{number}: {}", one_line(&step.id)), one_line(&step.state_name())].into_iter().chain(name)
}

fn one_line(text: &str) -> String {
    let mut letters = text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let start: String = letters.by_ref().take(MAX_LINE_WIDTH).collect();
    if letters.next().is_some() { start + "..." } else { start }
}
