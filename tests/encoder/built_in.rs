//! The built-in encoders and their bases.

use std::sync::LazyLock;

use anyhow::Result;
use askroute::model::thread::WholeThread;
use askroute::review::encoder::{Base, Encoder};
use askroute::settings::Settings;
use serde::Deserialize;

use crate::{encoder, opinion, titled};

const SMALL_BASE: &str = "sentence-transformers/all-MiniLM-L6-v2";

static BUILT_IN: LazyLock<Encoder> = LazyLock::new(|| encoder(&[]).expect("the built-in files are sound"));

/// For each language: a subjective question, an objective one, and a post that asks nothing.
const POSTS: [(bool, [&str; 3]); 8] = [
    (
        true,
        [
            "Which tea do you enjoy most, and why?",
            "At what temperature does water boil at sea level?",
            "Version 2.4 is out, with faster search and many fixes. Thanks to all who helped!",
        ],
    ),
    (
        false,
        [
            "Welchen Tee trinkt ihr am liebsten und warum?",
            "Bei wie viel Grad siedet Wasser?",
            "Version 2.4 ist da, mit schnellerer Suche. Danke an alle, die geholfen haben!",
        ],
    ),
    (
        false,
        [
            "¿Cuál es vuestro té favorito y por qué?",
            "¿A qué temperatura hierve el agua?",
            "Ya salió la versión 2.4, con búsqueda más rápida. ¡Gracias a todos!",
        ],
    ),
    (
        false,
        [
            "Quel est votre thé préféré, et pourquoi ?",
            "À quelle température l'eau bout-elle ?",
            "La version 2.4 est sortie, avec une recherche plus rapide. Merci à tous !",
        ],
    ),
    (
        false,
        [
            "Qual é o chá favorito de vocês, e por quê?",
            "A que temperatura a água ferve?",
            "Saiu a versão 2.4, com busca mais rápida. Obrigado a todos!",
        ],
    ),
    (
        false,
        [
            "En sevdiğiniz çay hangisi, neden?",
            "Su kaç derecede kaynar?",
            "2.4 sürümü yayınlandı, arama artık daha hızlı. Herkese teşekkürler!",
        ],
    ),
    (
        false,
        [
            "大家最喜欢喝什么茶？为什么？",
            "水在海平面的沸点是多少度？",
            "2.4 版本正式发布，搜索速度更快。感谢大家的支持！",
        ],
    ),
    (
        false,
        [
            "皆さんの一番好きなお茶は何ですか？",
            "水の沸点は何度ですか？",
            "バージョン2.4を公開しました。検索が速くなりました。皆さんありがとうございました。",
        ],
    ),
];

#[test]
fn each_base_matches_transformers() -> Result<()> {
    #[derive(Deserialize)]
    struct Reference {
        title: String,
        tokens: Vec<u32>,
        state: Vec<f32>,
    }
    for (is_english, lines) in
        [(true, include_str!("reference.jsonl")), (false, include_str!("reference-multilingual.jsonl"))]
    {
        let references: Vec<Reference> = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        let threads = Vec::from_iter(references.iter().map(|reference| titled(&reference.title)));
        let embeddings =
            Base::load(&Settings::load(None, &[("encoder.base", SMALL_BASE.into())])?.encoder, is_english)?
                .embed(&threads)?;
        for (ours, reference) in embeddings.iter().zip(&references) {
            assert_eq!(ours.tokens, reference.tokens, "{}", reference.title);
            let close = ours.state.iter().zip(&reference.state).all(|(ours, theirs)| (ours - theirs).abs() < 1e-4);
            assert!(close, "{}: {:?}", reference.title, &ours.state[..8]);
        }
    }
    Ok(())
}

#[test]
fn opinions_facts_and_announcements_are_told_apart_in_each_language() -> Result<()> {
    for (is_english, titles) in POSTS {
        let [taste, fact, news] = titles.map(|title| opinion(&BUILT_IN, title, is_english));
        let (taste, fact, news) = (taste?, fact?, news?);
        assert!(taste.p_subjective > 0.8 && taste.p_no_question < Some(0.2), "{}: {taste:?}", titles[0]);
        assert!(fact.p_subjective < 0.2 && fact.p_no_question < Some(0.2), "{}: {fact:?}", titles[1]);
        assert!(news.p_no_question > Some(0.5), "{}: {news:?}", titles[2]);
    }
    Ok(())
}

#[test]
fn a_question_is_found_in_the_middle_of_a_huge_body() -> Result<()> {
    let languages = [(POSTS[0], "The kettle is on the shelf. "), (POSTS[6], "水壶放在窗边的架子上。")];
    for ((is_english, [taste, fact, _]), filler) in languages {
        let filler = filler.repeat(8000);
        let [taste, fact] =
            [taste, fact].map(|it| WholeThread { body: format!("{filler}{it} {filler}"), ..titled("") });
        let opinions = BUILT_IN.assess(&[(&taste, is_english), (&fact, is_english)])?;
        let subjective = Vec::from_iter(opinions.iter().flatten().map(|opinion| opinion.p_subjective > 0.5));
        assert_eq!(subjective, [true, false], "{opinions:?}");
    }
    Ok(())
}

#[test]
fn a_post_with_no_words_or_in_an_unknown_script_gets_no_opinion() -> Result<()> {
    for title in ["", " \u{200b}", "???", "🙂🙂", "ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ ᎣᏏᏲ"] {
        let thread = WholeThread { category: "Tea".into(), ..titled(title) };
        assert_eq!(BUILT_IN.assess(&[(&thread, true), (&thread, false)])?, [None, None], "{title}");
    }
    Ok(())
}

#[test]
fn an_opinion_does_not_depend_on_the_rest_of_its_batch() -> Result<()> {
    let posts = POSTS.iter().flat_map(|(is_english, titles)| titles.map(|title| (titled(title), *is_english)));
    let mut posts = Vec::from_iter(posts.chain([(titled(""), true), (titled(""), false)]));
    fastrand::Rng::with_seed(1).shuffle(&mut posts);
    let batch = Vec::from_iter(posts.iter().map(|(thread, is_english)| (thread, *is_english)));
    let alone = batch.chunks(1).map(|one| BUILT_IN.assess(one)).collect::<Result<Vec<_>>>()?;
    assert_eq!(BUILT_IN.assess(&batch)?, alone.concat());
    Ok(())
}

#[test]
fn naming_the_small_base_chooses_the_encoder_that_was_trained_on_it() -> Result<()> {
    let (small, [taste, fact, _]) = (encoder(&[("encoder.base", SMALL_BASE.as_ref())])?, POSTS[0].1);
    assert!(opinion(&small, taste, true)?.p_subjective > 0.8 && opinion(&small, fact, true)?.p_subjective < 0.2);
    assert_ne!(opinion(&small, taste, true)?, opinion(&BUILT_IN, taste, true)?);
    Ok(())
}
