package io.schemalog.tests;

import org.apache.flink.table.catalog.CatalogFunction;
import org.apache.flink.table.catalog.CatalogFunctionImpl;
import org.apache.flink.table.catalog.CatalogTestBase;
import org.apache.flink.table.catalog.FunctionLanguage;
import org.junit.jupiter.api.BeforeAll;

/** The suite that Flink runs on its own catalogs. */
final class FlinksOwnSuiteTest extends CatalogTestBase {
    @BeforeAll
    static void open() {
        catalog = Server.open(TEST_CATALOG_NAME);
    }

    @Override
    protected boolean isGeneric() {
        return true;
    }

    @Override
    protected boolean supportsModels() {
        return true;
    }

    @Override
    protected CatalogFunction createFunction() {
        return new CatalogFunctionImpl("com.example.Mask");
    }

    @Override
    protected CatalogFunction createAnotherFunction() {
        return new CatalogFunctionImpl("com.example.Hash", FunctionLanguage.SCALA);
    }

    @Override
    protected CatalogFunction createPythonFunction() {
        return new CatalogFunctionImpl("example.mask", FunctionLanguage.PYTHON);
    }
}
