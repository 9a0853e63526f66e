package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
)

var (
	unstableFunctions = strings.Fields(`rand uuid uuid_short uuid_v4 uuid_v7 sys_guid random_bytes connection_id last_insert_id row_count found_rows
		user current_user session_user system_user current_role database schema version sleep benchmark load_file
		get_lock release_lock release_all_locks is_free_lock is_used_lock nextval lastval setval rownum
		master_pos_wait source_pos_wait master_gtid_wait wait_for_executed_gtid_set ps_current_thread_id`)

	// pureFunctions depend on their arguments alone. Some are the parser's names for operators and literals.
	pureFunctions = strings.Fields(`
		coalesce greatest if ifnull interval isnull least nullif nvl nvl2 any_value grouping cast
		abs acos asin atan atan2 bit_count ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 mod pi pow power radians round sign sin sqrt tan truncate
		ascii bin bit_length char char_func char_length character_length charset collation concat concat_ws convert elt export_set field find_in_set format
		from_base64 hex insert insert_func instr lcase left length locate lower lpad ltrim make_set mid oct octet_length ord position quote
		regexp_instr regexp_like regexp_replace regexp_substr repeat replace reverse right rpad rtrim soundex space strcmp substr substring
		substring_index to_base64 trim ucase unhex upper weight_string extractvalue updatexml
		adddate addtime convert_tz date date_add date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear extract from_days get_format hour
		last_day makedate maketime microsecond minute month monthname period_add period_diff quarter sec_to_time second str_to_date subdate subtime
		time time_format time_to_sec timediff timestamp timestampadd timestampdiff to_days to_seconds week weekday weekofyear year yearweek
		md5 sha sha1 sha2 aes_decrypt compress uncompress uncompressed_length bin_to_uuid uuid_to_bin is_uuid
		inet_aton inet_ntoa inet6_aton inet6_ntoa is_ipv4 is_ipv6
		json_array json_array_append json_array_insert json_contains json_contains_path json_depth json_exists json_extract json_insert json_keys json_length
		json_memberof json_merge json_merge_patch json_merge_preserve json_object json_overlaps json_pretty json_query json_quote json_remove json_replace
		json_schema_valid json_search json_set json_type json_unquote json_valid json_value
		json_compact json_detailed json_equals json_loose json_normalize json_schema_validation_report json_storage_size
		aes_encrypt chr crc32c decode_oracle lengthb natural_sort_key sformat to_char is_ipv4_compat is_ipv4_mapped
		column_add column_check column_create column_delete column_exists column_get column_json column_list vec_distance vec_distance_cosine vec_distance_euclidean
		x y astext aswkt asbinary aswkb geomfromtext geomfromwkb pointfromtext glength area centroid envelope srid
		contains intersects within multipoint multilinestring multipolygon geometrycollection geomcollection
		point linestring polygon
		from_vector string_to_vector to_vector vector_dim vector_to_string vec_fromtext vec_totext`)
)

// IsPure reports whether a function is known to depend on its arguments alone.
func IsPure(name string) bool {
	spatial := strings.HasPrefix(name, "st_") || strings.HasPrefix(name, "mbr")
	return spatial || slices.Contains(pureFunctions, name) || slices.Contains([]string{ast.DateLiteral, ast.TimeLiteral, ast.TimestampLiteral}, name)
}
