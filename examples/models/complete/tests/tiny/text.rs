//! Vocabularies, chat templates, and the program from its arguments to its output.

use std::path::Path;
use std::process::{Command, Output};

use complete::Text;
use model_files::Format;
use serde_json::{Value, json};

use crate::files::{gguf, saved, tokens, write_folder};
use crate::reference::{CONTEXT, Pairs, Tiny, VOCABULARY};

fn text_of(changes: Value) -> Text {
    complete::open(saved(&gguf(&Tiny::new(&[Format::Q4_0], true), changes)).to_str().unwrap()).unwrap().1
}

fn spelled(ids: Vec<u32>, tokens: &[String]) -> String {
    Vec::from_iter(ids.into_iter().map(|id| tokens[id as usize].as_str())).join(" ")
}

fn printed(text: Text, ids: &[u32]) -> String {
    let spellings = text.into_spellings();
    String::from_utf8(ids.iter().flat_map(|&id| spellings.get(id).unwrap()).copied().collect()).unwrap()
}

fn complete(model: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_complete")).arg("--model").arg(model).args(arguments).output().unwrap()
}

#[test]
fn each_byte_level_vocabulary_cuts_text_in_its_own_way() {
    for (name, expected) in [("smollm", "c Ġab 1 2"), ("gpt-2", "c Ġab 12"), ("llama-bpe", "<s> c Ġab 12")] {
        let text = text_of(json!({"tokenizer.ggml.pre": name}));
        assert_eq!(spelled(text.encode_raw("c ab12").unwrap(), &tokens()), expected, "{name}");
    }
}

#[test]
fn sentence_piece_merges_by_score_and_falls_back_on_bytes() {
    let pieces = ["<s>", "</s>", "▁", "a", "b", "c", "ab", "bc", "▁a"].map(String::from);
    let tokens = Vec::from_iter(pieces.into_iter().chain((0..=255).map(|byte| format!("<0x{byte:02X}>"))));
    let scores = Vec::from_iter(tokens.iter().map(|token| if token == "bc" { -1.0 } else { -2.0 }));
    let text = text_of(
        json!({"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": tokens, "tokenizer.ggml.scores": scores}),
    );
    let ids = text.encode_raw("abc é").unwrap();
    assert_eq!(spelled(ids.clone(), &tokens), "<s> ▁a bc ▁ <0xC3> <0xA9>");
    assert_eq!(printed(text, &ids), " abc é");
}

#[test]
fn parts_of_characters_print_as_their_bytes() {
    let tokens = [tokens(), ["Ġâ", "Ĥ", "¬Ċ"].map(String::from).into()].concat();
    let first = VOCABULARY as u32;
    assert_eq!(
        printed(text_of(json!({"tokenizer.ggml.tokens": tokens})), &[0, 3, first, first + 1, first + 2, 999]),
        "a €\n"
    );
}

#[test]
fn a_chat_goes_through_the_template_if_there_is_one() {
    let folder = tempfile::tempdir().unwrap();
    write_folder(&Tiny::new(&[Format::F16], true), folder.path(), 1, json!({}));
    let from_folder = || complete::open(folder.path().to_str().unwrap()).unwrap().1;
    let chat = |text: Text| spelled(text.encode_chat("ab c").unwrap(), &tokens());
    assert_eq!(chat(text_of(json!({}))), "<s> ab Ġ c </s> z");
    assert_eq!(chat(from_folder()), "<s> ab Ġ c </s> z");
    assert_eq!(chat(text_of(json!({"tokenizer.chat_template": null}))), "ab Ġ c");

    std::fs::remove_file(folder.path().join("tokenizer_config.json")).unwrap();
    std::fs::write(folder.path().join("chat_template.jinja"), "q{{ messages[0].content }}").unwrap();
    assert_eq!(chat(from_folder()), "q ab Ġ c");
    let error = text_of(json!({"tokenizer.chat_template": "{% if %}"})).encode_chat("a").unwrap_err();
    assert!(error.to_string().contains("pass --raw"), "{error}");
}

#[test]
fn the_program_prints_the_greedy_text_up_to_its_limit_or_the_end() {
    let (tiny, tokens) = (Tiny::new(&[Format::F16], false), tokens());
    let mut ids = vec![5, 6];
    for _ in 0..6 {
        let logits = tiny.logits(&ids, Pairs::Neighbours).pop().unwrap();
        ids.push((0..VOCABULARY).max_by(|&i, &j| logits[i].total_cmp(&logits[j])).unwrap() as u32);
    }
    let reply = &ids[2..];
    for end in [VOCABULARY as u32, reply[5]] {
        let file = saved(&gguf(&tiny, json!({"tokenizer.ggml.eos_token_id": end})));
        let output = complete(&file, &["--raw", "--max-tokens", "6", "--threads", "2", "cd"]);
        let shown = reply.iter().take_while(|&&id| id != end).filter(|&&id| id > 1);
        let expected = String::from_iter(shown.map(|&id| tokens[id as usize].replace('Ġ', " ")));
        assert!(expected.len() > 1);
        assert_eq!(String::from_utf8(output.stdout).unwrap(), expected + "\n");
    }
}

#[test]
fn the_program_explains_a_prompt_or_a_path_that_it_cannot_use() {
    let file = saved(&gguf(&Tiny::new(&[Format::Q4_0], true), json!({})));
    let missing = file.with_extension("missing");
    for (model, prompt, expected) in
        [(&*file, "", "is empty"), (&file, &"c".repeat(CONTEXT), "context is 200"), (&missing, "a", "does not exist")]
    {
        let output = complete(model, &["--raw", prompt]);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(expected), "{message}");
    }
}
