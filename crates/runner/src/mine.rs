use std::ops::ControlFlow::Break;

use brine_functions::{Mine, MineQuery, Result};
use brine_value::Map;
use brine_wire::{Answer, Question};

use crate::files::refusal;
use crate::link::Link;

impl Mine for Link {
    fn get(&self, query: &MineQuery) -> Result<Map> {
        self.ask(
            || Question::Mine(query.clone()),
            |answer| Break(if let Answer::Mine(returns) = answer { Ok(returns) } else { Err(refusal(answer)) }),
        )
    }
}
