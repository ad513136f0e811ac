package io.schemalog.tests;

import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.factories.FactoryUtil;

/** The server that pytest has started. */
final class Server {
    static final String URL = System.getenv("SCHEMALOG_URL");
    static final String TOKEN = System.getenv("SCHEMALOG_TOKEN");

    private Server() {}

    /** Through the factory in the built jar. */
    static Catalog open(String flinkName) {
        Map<String, String> options = Map.of("type", "schemalog", "url", URL, "token", TOKEN);
        Catalog catalog =
                FactoryUtil.createCatalog(flinkName, options, new Configuration(), Server.class.getClassLoader());
        catalog.open();
        return catalog;
    }
}
