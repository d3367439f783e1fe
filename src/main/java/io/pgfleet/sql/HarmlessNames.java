package io.pgfleet.sql;

import java.util.Set;
import org.apache.commons.lang3.StringUtils;

/** The names that may come before an opening parenthesis in a plain read. */
final class HarmlessNames {
  /** SQL keywords, and the names of types that take a size. */
  static final Set<String> KEYWORDS =
      words(
          """
          all and any array as asymmetric between both case cast coalesce cube distinct else except
          exists extract for from greatest group grouping having in intersect lateral leading least
          limit not nullif offset on or rollup row select some symmetric then to trailing treat union
          using values variadic when where
          bit char character decimal float interval numeric time timestamp timestamptz varchar
          current_time current_timestamp localtime localtimestamp
          """);

  /** Keywords that name a user's function at the start of an expression: {@code SELECT next()}. */
  static final Set<String> UNRESERVED =
      words(
          """
          by escape filter first groups ilike is join like materialized next over overlaps range rows
          sets varying zone
          """);

  /** Word pairs in which an {@link #UNRESERVED} word follows a keyword but is not a function. */
  static final Set<String> PHRASES =
      Set.of(
          "group by",
          "grouping sets",
          "time zone",
          "bit varying",
          "char varying",
          "character varying",
          "not like",
          "not ilike",
          "not materialized");

  /**
   * Built-in functions that have no side effects, are fast, run no SQL passed to them, and behave
   * the same on every server and session of a database.
   */
  static final Set<String> FUNCTIONS =
      words(
          """
          any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp
          every json_agg json_object_agg jsonb_agg jsonb_object_agg max min mode percentile_cont
          percentile_disc range_agg regr_intercept regr_slope stddev stddev_pop stddev_samp string_agg
          sum var_pop var_samp variance
          cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
          abs acos asin atan atan2 cbrt ceil ceiling cos cot degrees div exp floor gcd lcm ln log log10 mod
          pi pow power radians random round scale sign sin sqrt tan trunc width_bucket
          ascii bit_length btrim char_length character_length chr concat concat_ws convert_from convert_to
          decode encode format initcap left length lower lpad ltrim md5 normalize octet_length overlay
          position quote_ident quote_literal quote_nullable regexp_count regexp_instr regexp_like
          regexp_match regexp_matches regexp_replace regexp_split_to_array regexp_split_to_table
          regexp_substr repeat replace reverse right rpad rtrim sha224 sha256 sha384 sha512 split_part
          starts_with string_to_array string_to_table strpos substr substring to_hex translate trim upper
          age clock_timestamp date date_bin date_part date_trunc isfinite justify_days justify_hours
          justify_interval make_date make_interval make_time make_timestamp make_timestamptz now
          statement_timestamp timezone to_char to_date to_number to_timestamp transaction_timestamp
          array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position
          array_positions array_prepend array_remove array_replace array_to_json array_to_string
          array_upper cardinality generate_series generate_subscripts unnest
          json_array json_array_elements json_array_elements_text json_array_length json_arrayagg
          json_build_array json_build_object json_each json_each_text json_exists json_extract_path
          json_extract_path_text json_object json_object_keys json_objectagg json_populate_record
          json_populate_recordset json_query json_strip_nulls json_to_record json_to_recordset json_typeof
          json_value jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_array
          jsonb_build_object jsonb_each jsonb_each_text jsonb_exists jsonb_exists_all jsonb_exists_any
          jsonb_extract_path jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_keys
          jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first
          jsonb_populate_record jsonb_populate_recordset jsonb_pretty jsonb_set jsonb_strip_nulls
          jsonb_to_record jsonb_to_recordset jsonb_typeof row_to_json to_json to_jsonb
          daterange int4range int8range isempty lower_inc lower_inf numrange tsrange tstzrange upper_inc
          upper_inf
          phraseto_tsquery plainto_tsquery setweight to_tsquery to_tsvector ts_headline ts_rank ts_rank_cd
          websearch_to_tsquery
          bool float4 float8 int2 int4 int8 text host masklen network point
          current_database current_schema gen_random_uuid num_nonnulls num_nulls
          """);

  private HarmlessNames() {}

  static Set<String> words(String text) {
    return Set.of(StringUtils.split(text));
  }
}
