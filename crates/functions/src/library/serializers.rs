//! Between data and text, in `slsutil.*`.

use brine_value::yaml::Flow;
use brine_value::{Value, json, yaml};

use crate::arguments::Keywords;
use crate::{Args, Arguments, Context, Error, Function, Result, arguments, fail, functions};

/// Keeps an absurd width from filling the memory.
const MAX_INDENT: u16 = 100;

pub const FUNCTIONS: &[Function] = functions! {
    /// Data as YAML or JSON, with no final line break.
    "slsutil.serialize" => serialize, Bare;
    /// The data in a YAML or JSON text.
    "slsutil.deserialize" => deserialize, Bare;
    /// One of two values, by the truth of a third.
    "slsutil.boolstr" => |_, args: BoolStr| Ok(if args.value { args.r#true } else { args.r#false }), Bare;
};

arguments! {
    struct Serialize {
        /// `yaml` or `json`.
        serializer: String,
        obj: Value,
        options: Keywords,
    }

    struct YamlOptions {
        default_flow_style: Option<bool>,
        allow_unicode: bool = false,
        sort_keys: bool = true,
        explicit_start: bool = false,
        indent: u16 = 2,
        width: i32 = 80,
    }

    struct JsonOptions {
        indent: Option<u16>,
        sort_keys: bool = false,
        ensure_ascii: bool = false,
        separators: Option<Vec<String>>,
    }

    struct Deserialize {
        /// `yaml` or `json`.
        serializer: String,
        stream_or_string: String,
    }

    struct BoolStr {
        value: bool,
        r#true: Value = "true".into(),
        r#false: Value = "false".into(),
    }
}

fn serialize(_: &Context, Serialize { serializer, obj, options }: Serialize) -> Result<String> {
    match serializer.as_str() {
        "yaml" => Ok(to_yaml(&obj, YamlOptions::bind(Args::named(options.0))?)),
        "json" => to_json(&obj, JsonOptions::bind(Args::named(options.0))?),
        other => Err(unsupported(other)),
    }
}

fn to_yaml(value: &Value, options: YamlOptions) -> String {
    let YamlOptions { default_flow_style, allow_unicode, sort_keys, explicit_start, indent, width } = options;
    let flow = default_flow_style.map_or(Flow::Innermost, |flow| if flow { Flow::Always } else { Flow::Never });
    // PyYAML falls back to 2 for any indent that it cannot use.
    let indent = u8::try_from(indent).unwrap_or(2);
    let text = yaml::dump(value, &yaml::Style { flow, sort_keys, allow_unicode, indent, width });
    let text = text.strip_suffix("\n...\n").or(text.strip_suffix('\n')).unwrap_or(&text);
    let is_block = matches!(value, Value::List(_) | Value::Map(_)) && !text.starts_with(['[', '{']);
    match (explicit_start, is_block) {
        (false, _) => text.to_owned(),
        (true, false) => format!("--- {text}"),
        (true, true) => format!("---\n{text}"),
    }
}

fn to_json(value: &Value, JsonOptions { indent, sort_keys, ensure_ascii, separators }: JsonOptions) -> Result<String> {
    if indent > Some(MAX_INDENT) {
        fail!("the indent is wider than the limit of {MAX_INDENT}");
    }
    let Ok(separators) = separators.map(<[String; 2]>::try_from).transpose() else {
        fail!("'separators' must be two strings");
    };
    let indent = indent.map(|width| " ".repeat(width.into()));
    Ok(json::dump(value, &json::Style { indent, sort_keys, ensure_ascii, separators: separators.map(Into::into) }))
}

fn deserialize(_: &Context, Deserialize { serializer, stream_or_string: text }: Deserialize) -> Result<Value> {
    match serializer.as_str() {
        "yaml" => yaml::load(&text).map_err(|cause| Error::during("the text is not valid YAML", cause)),
        "json" => json::load(&text).map_err(|cause| Error::during("the text is not valid JSON", cause)),
        other => Err(unsupported(other)),
    }
}

fn unsupported(serializer: &str) -> Error {
    Error::new(format!("the serializer '{serializer}' is not supported: brine has yaml and json"))
}
