package io.schemalog.flink;

import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.catalog.CommonCatalogOptions;
import org.apache.flink.table.factories.CatalogFactory;
import org.apache.flink.table.factories.FactoryUtil;

/** {@code CREATE CATALOG c WITH ('type'='schemalog', 'url'='...')}. */
public final class SchemalogCatalogFactory implements CatalogFactory {
    static final ConfigOption<String> CATALOG =
            ConfigOptions.key("catalog").stringType().defaultValue("default");
    static final ConfigOption<String> DEFAULT_DATABASE = ConfigOptions.key(CommonCatalogOptions.DEFAULT_DATABASE_KEY)
            .stringType()
            .noDefaultValue();

    @Override
    public String factoryIdentifier() {
        return "schemalog";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of(Connection.URL);
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of(
                CATALOG,
                DEFAULT_DATABASE,
                Connection.TOKEN,
                Connection.CA_FILE,
                Connection.TIMEOUT,
                Connection.RETRIES);
    }

    @Override
    public Catalog createCatalog(Context context) {
        FactoryUtil.CatalogFactoryHelper helper = FactoryUtil.createCatalogFactoryHelper(this, context);
        helper.validate();
        return new SchemalogCatalog(context.getName(), helper.getOptions(), context.getClassLoader());
    }
}
