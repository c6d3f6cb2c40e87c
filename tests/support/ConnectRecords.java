import java.math.BigDecimal;
import java.util.*;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.json.JsonConverter;

/** Prints the same change event as Kafka Connect's own converter writes it under three settings, and then a key. */
public class ConnectRecords {
    static Schema named(SchemaBuilder plain, String name) {
        return plain.name("io.debezium." + name).optional().build();
    }

    public static void main(String[] arguments) {
        Schema variable = named(SchemaBuilder.struct().field("scale", Schema.INT32_SCHEMA).field("value", Schema.BYTES_SCHEMA), "data.VariableScaleDecimal");
        SchemaBuilder table = SchemaBuilder.struct().optional();
        Object[][] columns = {
            {"id", Schema.INT16_SCHEMA, (short) 7},
            {"price", Decimal.builder(2).parameter("connect.decimal.precision", "10").build(), new BigDecimal("-12.34")},
            {"ratio", variable, new Struct(variable).put("scale", 3).put("value", new byte[] {1, 0})},
            {"day", org.apache.kafka.connect.data.Date.SCHEMA, new java.util.Date(86_400_000L * 20_000)},
            {"clock", Time.SCHEMA, new java.util.Date(3_600_001L)},
            {"at", Timestamp.SCHEMA, new java.util.Date(1_767_225_600_123L)},
            {"born", named(SchemaBuilder.int32(), "time.Date"), -1},
            {"micro_clock", named(SchemaBuilder.int64(), "time.MicroTime"), 86_399_999_999L},
            {"nano_clock", named(SchemaBuilder.int64(), "time.NanoTime"), 1_999L},
            {"millis", named(SchemaBuilder.int64(), "time.Timestamp"), -1L},
            {"micros", named(SchemaBuilder.int64(), "time.MicroTimestamp"), 1_767_225_600_000_001L},
            {"nanos", named(SchemaBuilder.int64(), "time.NanoTimestamp"), -1L},
            {"zoned", named(SchemaBuilder.string(), "time.ZonedTimestamp"), "2026-01-01T01:00:00.5+01:00"},
            {"doc", named(SchemaBuilder.string(), "data.Json"), "{\"a\": 1}"},
            {"uuid", named(SchemaBuilder.string(), "data.Uuid"), "00000000-0000-4000-8000-000000000001"},
            {"state", named(SchemaBuilder.string().parameter("allowed", "new,paid"), "data.Enum"), "paid"},
            {"blob", Schema.BYTES_SCHEMA, new byte[] {0, -1}},
            {"days", SchemaBuilder.array(named(SchemaBuilder.int32(), "time.Date")).build(), Arrays.asList(0, null)},
            {"fees", SchemaBuilder.map(Schema.STRING_SCHEMA, Decimal.schema(1)).build(), Map.of("a", new BigDecimal("0.5"))},
        };
        for (Object[] column : columns) table.field((String) column[0], (Schema) column[1]);
        Schema rowSchema = table.build(), source = SchemaBuilder.struct().field("table", Schema.STRING_SCHEMA).build();
        Struct row = new Struct(rowSchema);
        for (Object[] column : columns) row.put((String) column[0], column[2]);
        Schema envelope = SchemaBuilder.struct().field("before", rowSchema).field("after", rowSchema).field("source", source).field("op", Schema.STRING_SCHEMA).build();
        Struct event = new Struct(envelope).put("after", row).put("source", new Struct(source).put("table", "orders")).put("op", "c");
        for (Map<String, String> settings : List.of(Map.<String, String>of(), Map.of("decimal.format", "NUMERIC"), Map.of("schemas.enable", "false"))) {
            print(settings, envelope, event);
        }
        print(Map.of(), Schema.INT64_SCHEMA, 7L);
    }

    static void print(Map<String, String> settings, Schema schema, Object value) {
        JsonConverter converter = new JsonConverter();
        converter.configure(settings, false);
        System.out.println(new String(converter.fromConnectData("orders", schema, value)));
    }
}
