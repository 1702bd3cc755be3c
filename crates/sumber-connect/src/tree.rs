//! A schema as `printSchema` shows it.

use sumber::{DataType, Schema};

pub(crate) fn tree_string(schema: &Schema, levels: usize) -> String {
    let mut tree = Tree { text: "root\n".into(), levels };
    tree.children(&DataType::Struct(schema.clone()), 0);
    tree.text
}

struct Tree {
    text: String,
    levels: usize,
}

impl Tree {
    fn children(&mut self, parent: &DataType, level: usize) {
        match parent {
            _ if level == self.levels => {}
            DataType::Struct(fields) => {
                for field in fields.iter() {
                    let flag = Some(("nullable", field.nullable));
                    self.node(&field.name, &field.data_type, flag, level);
                }
            }
            DataType::Array { element, contains_null } => {
                self.node("element", element, Some(("containsNull", *contains_null)), level);
            }
            DataType::Map { key, value, value_contains_null } => {
                self.node("key", key, None, level);
                self.node("value", value, Some(("valueContainsNull", *value_contains_null)), level);
            }
            _ => {}
        }
    }

    fn node(&mut self, name: &str, data_type: &DataType, flag: Option<(&str, bool)>, level: usize) {
        let flag = flag.map(|(name, value)| format!(" ({name} = {value})")).unwrap_or_default();
        let indent = "    |".repeat(level);
        self.text += &format!(" |{indent}-- {name}: {}{flag}\n", type_name(data_type));
        self.children(data_type, level + 1);
    }
}

fn type_name(data_type: &DataType) -> String {
    match data_type.to_json() {
        serde_json::Value::String(name) => name,
        nested => nested["type"].as_str().unwrap_or_default().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_cut_at_the_level_asked_for() {
        let schema = "a int not null, m map<long, array<decimal(10,2)>>".parse().unwrap();
        let lines = [
            "root\n",
            " |-- a: integer (nullable = false)\n",
            " |-- m: map (nullable = true)\n",
            " |    |-- key: long\n",
            " |    |-- value: array (valueContainsNull = true)\n",
            " |    |    |-- element: decimal(10,2) (containsNull = true)\n",
        ];
        assert_eq!(tree_string(&schema, usize::MAX), lines.concat());
        assert_eq!(tree_string(&schema, 2), lines[..5].concat());
    }
}
