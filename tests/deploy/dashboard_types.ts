// Grafana's own types for a dashboard, with the options of each kind of panel filled in.
import type { Dashboard, FieldConfig, GraphFieldConfig, Panel, TableFieldOptions } from "@grafana/schema";
import type * as stat from "@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen";
import type * as table from "@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen";
import type * as timeseries from "@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen";

// JSON holds an enum's value, which TypeScript does not accept for the enum.
type Json<T> = T extends string ? `${T}` : T extends object ? { [K in keyof T]: Json<T[K]> } : T;

type Field<Custom> = Omit<FieldConfig, "custom"> & { custom?: Partial<Custom> };

// Grafana leaves an override's properties untyped, so the test restates each as a field's config.
type PanelOf<Kind, Options, Custom> = Omit<Panel, "type" | "options" | "fieldConfig"> & {
  type: Kind;
  options: Options;
  fieldConfig: { defaults: Field<Custom>; overrides: Field<Custom>[] };
};

export type Page = Json<
  Omit<Dashboard, "panels"> & {
    panels: (
      | PanelOf<"stat", stat.Options, never>
      | PanelOf<"table", table.Options, TableFieldOptions>
      | PanelOf<"timeseries", timeseries.Options, GraphFieldConfig>
    )[];
  }
>;
