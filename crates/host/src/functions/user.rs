use brine_functions::arguments::Unsupported;
use brine_functions::{Context, Function, Result, arguments, functions};
use brine_value::{Map, map};

use crate::accounts::{Account, User};

pub const FUNCTIONS: &[Function] = functions! {
    /// A user's account, or an empty mapping if there is none.
    "user.info" => info, Bare;
};

arguments! {
    struct Info {
        /// The user's name.
        name: String,
        _root: Unsupported,
    }
}

fn info(_: &Context, query: Info) -> Result<Map> {
    Ok(User::named(&query.name).as_ref().map(describe).unwrap_or_default())
}

fn describe(user: &User) -> Map {
    let mut info = map! {
        "gid" => user.gid,
        "groups" => user.group_names(),
        "home" => user.home.display().to_string(),
        "name" => &user.name,
        "passwd" => &user.password,
        "shell" => &user.shell,
        "uid" => user.uid,
    };
    let mut gecos = user.gecos.splitn(5, ',');
    for field in ["fullname", "roomnumber", "workphone", "homephone", "other"] {
        info.insert(field, gecos.next().unwrap_or_default());
    }
    info
}
